/* surd: a differentiable tensor engine. This header brings in the whole core library. */
#ifndef SURD_SURD_H
#define SURD_SURD_H

#include <surd/binding.h>
#include <surd/convolution.h>
#include <surd/core.h>
#include <surd/data.h>
#include <surd/dlpack.h>
#include <surd/formula.h>
#include <surd/graph.h>
#include <surd/indexing.h>
#include <surd/layers.h>
#include <surd/ops.h>
#include <surd/parallel.h>
#include <surd/profile.h>
#include <surd/program.h>
#include <surd/random.h>
#include <surd/solve.h>
#include <surd/state.h>
#include <surd/tensor.h>
#include <surd/text.h>
#include <surd/train.h>

#endif
