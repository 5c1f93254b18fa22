/* What becomes of an axis in an operator. That tells whether ranks can each take a part of it.
 *
 * An operand's axis has the number of the result's axis that runs along with it, or one of the
 * roles below. The result's own axes have their numbers, or SD_AXIS_MIXED. Axes of one role are cut
 * alike, except those of extent 1, which are broadcast. */
#ifndef SD_GRAPH_AXIS_ROLE_H
#define SD_GRAPH_AXIS_ROLE_H

#include <surd/core.h>

enum {
    SD_AXIS_MIXED = -1,            /* a part of the result needs all of it */
    SD_AXIS_INDEXED = -2,          /* likewise, through the indices in the second operand */
    SD_AXIS_SUMMED = SURD_MAX_RANK /* and above: it is reduced or contracted */
};

/* In place of an operand's number. */
enum { SD_THE_RESULT = -1 };

#endif
