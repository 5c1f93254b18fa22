/* The numbers that `tools/fit_math.py f32` derives. Lowest powers first. */
#ifndef SD_PLAN_MATH_CONSTANTS_F32_H
#define SD_PLAN_MATH_CONSTANTS_F32_H

enum { SD_TABLE_BITS = 3, SD_TABLE_SIZE = 1 << SD_TABLE_BITS };

static const real sd_ln2_hi = 0x1.62ep-1F;
static const real sd_ln2_lo = 0x1.0bfbe8p-15F;
static const real sd_log2_e = 0x1.715476p+0F;
/* The bits of 2^(j / size), less j in the top of the fraction field; and the logarithm
 * of the factor that rounding took from that power. */
enum { SD_EXP_POWER, SD_EXP_LOST };
static const real sd_exp_table[SD_TABLE_SIZE][2] = {{0x1p+0F, 0x0p+0F},
                                                    {0x1.f72b84p-1F, -0x1.9c0c22p-27F},
                                                    {0x1.f06fep-1F, 0x1.125002p-25F},
                                                    {0x1.ebfdaep-1F, -0x1.0a3552p-25F},
                                                    {0x1.ea09e6p-1F, 0x1.26055cp-26F},
                                                    {0x1.eace54p-1F, 0x1.67a1cap-28F},
                                                    {0x1.ee89fap-1F, -0x1.f9c306p-27F},
                                                    {0x1.f5818ep-1F, -0x1.a5217cp-28F}};
/* (exp(r) - 1 - r) / r^2 */
static const real sd_exp_terms[3] = {0x1p-1F, 0x1.555c28p-3F, 0x1.555a5ap-5F};

/* log(m) = hi + lo + log(1 + r), with r = m * inverse - 1 exact in m's cell. */
static const real sd_log_cells = 0x1.44p+3F;
enum { SD_LOG_INVERSE, SD_LOG_HI, SD_LOG_LO };
static const real sd_log_table[SD_TABLE_SIZE][4] = {{0x1.4p+0F, -0x1.c9p-3F, 0x1.070cacp-20F},
                                                    {0x1.2p+0F, -0x1.e27p-4F, -0x1.db8abcp-22F},
                                                    {0x1p+0F, 0x0p+0F, 0x0p+0F},
                                                    {0x1.dp-1F, 0x1.933p-4F, 0x1.797566p-18F},
                                                    {0x1.bp-1F, 0x1.5bf8p-3F, -0x1.fca55ep-18F},
                                                    {0x1.9p-1F, 0x1.f99p-3F, 0x1.c6cb3cp-19F},
                                                    {0x1.7p-1F, 0x1.522cp-2F, -0x1.1f8c76p-18F},
                                                    {0x1.6p-1F, 0x1.7fbp-2F, -0x1.7109fap-20F}};
/* (log(1 + r) - r + r^2 / 2) / r^3 */
static const real sd_log_terms[5] = {0x1.555556p-2F, -0x1.ffff9ep-3F, 0x1.99927p-3F,
                                     -0x1.569bfcp-3F, 0x1.2cc654p-3F};

static const real sd_two_over_pi = 0x1.45f306p-1F;
static const real sd_half_pi[3] = {0x1.921fb6p+0F, -0x1.777a5cp-25F, -0x1.ee59dap-50F};
/* (sin(r) - r) / r^3 and (cos(r) - 1) / r^2, in powers of r^2. */
static const real sd_sin_terms[3] = {-0x1.555544p-3F, 0x1.1106cap-7F, -0x1.991e08p-13F};
static const real sd_cos_terms[4] = {-0x1p-1F, 0x1.55554ap-5F, -0x1.6c0c16p-10F, 0x1.99df46p-16F};

/* erf(j * width + d) in powers of d. */
static const real sd_erf_width = 0x1.1p-1F;
static const real sd_erf_limit = 0x1.f8p+1F;
enum { SD_ERF_TERMS = 8 };
static const real sd_erf_table[SD_TABLE_SIZE][8] = {
    {0x0p+0F, 0x1.20dd76p+0F, -0x1.94e1ap-18F, -0x1.80f844p-2F, -0x1.2d349p-9F, 0x1.048e68p-3F,
     -0x1.647602p-5F, 0x1.8fe104p-6F},
    {0x1.1855a6p-1F, 0x1.b3aafep-1F, -0x1.cee586p-2F, -0x1.fa06eep-4F, 0x1.77b2d4p-3F,
     -0x1.d9fcd6p-10F, -0x1.83caaap-5F, 0x1.b16648p-8F},
    {0x1.bbef1p-1F, 0x1.75a91ap-2F, -0x1.8d03fep-2F, 0x1.3954b6p-3F, 0x1.89540cp-5F,
     -0x1.0f81b2p-4F, 0x1.3f2d78p-7F, 0x1.986222p-7F},
    {0x1.f39bc2p-1F, 0x1.6c7e62p-4F, -0x1.22744ap-3F, 0x1.efba04p-4F, -0x1.92f0dap-5F,
     -0x1.4841bcp-8F, 0x1.031ad2p-6F, -0x1.674b7ap-8F},
    {0x1.fea422p-1F, 0x1.946254p-7F, -0x1.adae64p-6F, 0x1.0ea3cap-5F, -0x1.af533p-6F,
     0x1.99c974p-7F, -0x1.033002p-9F, -0x1.0343dcp-9F},
    {0x1.ffe96ap-1F, 0x1.fe3b5p-11F, -0x1.5299b2p-9F, 0x1.172ce4p-8F, -0x1.3d9ab2p-8F,
     0x1.d8b1d6p-9F, -0x1.9cb09cp-10F, 0x1.47444ep-9F},
    {0x1.ffff24p-1F, 0x1.6e2062p-15F, -0x1.2245eap-13F, 0x1.26ea1cp-12F, -0x1.b9d424p-12F,
     0x1.bba76ap-12F, -0x1.9cd3eep-13F, 0x1.0a986cp-12F},
    {0x1.fffffcp-1F, 0x1.2db23ep-20F, -0x1.d78162p-18F, 0x1.232966p-17F, 0x1.0eb1ep-14F,
     0x1.daada8p-15F, -0x1.65af5ep-11F, -0x1.0cc21cp-12F}};

/* normal_cdf(-a) * exp(a^2 / 2) / 2^64 in powers of a - c, then c. */
enum { SD_CDF_CELL_BITS = 1, SD_CDF_TERMS = 9 };
static const real sd_cdf_offset = 0x1.8p+0F;
static const real sd_cdf_limit = 0x1.c8p+3F;
static const real sd_cdf_table[SD_TABLE_SIZE][10] = {
    {0x1.0bdb2ep-66F, -0x1.19524ap-67F, 0x1.fcc82ap-69F, -0x1.9b0172p-70F, 0x1.2f465ep-71F,
     -0x1.9ea2ap-73F, 0x1.0a3108p-74F, -0x1.50e762p-76F, 0x1.78bbb4p-78F, 0x1p+0F},
    {0x1.5725ap-67F, -0x1.fee548p-69F, 0x1.5a4e58p-70F, -0x1.b2d89p-72F, 0x1.ffc8fep-74F,
     -0x1.1c8f56p-75F, 0x1.29da62p-77F, -0x1.378b7p-79F, 0x1.8e3e2ep-81F, 0x1.012p+1F},
    {0x1.b24f62p-68F, -0x1.b3921cp-70F, 0x1.9f46c4p-72F, -0x1.7a9c46p-74F, 0x1.4b9678p-76F,
     -0x1.17494p-78F, 0x1.c7fc12p-81F, -0x1.88be42p-83F, 0x1.308b6ep-85F, 0x1.c18p+1F},
    {0x1.205d72p-68F, -0x1.8bbe76p-71F, 0x1.08856ap-73F, -0x1.59124ep-76F, 0x1.b7ef1p-79F,
     -0x1.12405cp-81F, 0x1.4f7ea6p-84F, -0x1.a4d276p-87F, 0x1.e723b4p-90F, 0x1.5fbp+2F},
    {0x1.7b1e08p-69F, -0x1.5b5542p-72F, 0x1.3a49cp-75F, -0x1.19030ep-78F, 0x1.f0b2ecp-82F,
     -0x1.b0787p-85F, 0x1.75f1a8p-88F, -0x1.62c9c2p-91F, 0x1.2bdaaep-94F, 0x1.103p+3F},
    {0x1.065becp-69F, -0x1.4ede4p-73F, 0x1.a8c74cp-77F, -0x1.0bc916p-80F, 0x1.4fb47ep-84F,
     -0x1.a19d68p-88F, 0x1.fca8eep-92F, -0x1.527e96p-95F, 0x1.151e48p-98F, 0x1.8c1p+3F},
    {0x0p+0F, 0x0p+0F, 0x0p+0F, 0x0p+0F, 0x0p+0F, 0x0p+0F, 0x0p+0F, 0x0p+0F, 0x0p+0F, 0x0p+0F},
    {0x1p-65F, -0x1.988454p-66F, 0x1.00001cp-66F, -0x1.105b22p-67F, 0x1.00254ap-68F,
     -0x1.b5a324p-70F, 0x1.5a83bp-71F, -0x1.ea3334p-73F, 0x1.c96bap-75F, 0x0p+0F}};

/* (arcsin(r) - r) / r^3 and (arctan(r) - r) / r^3, in powers of r^2. */
static const real sd_arcsin_terms[5] = {0x1.5555c8p-3F, 0x1.330206p-4F, 0x1.747b72p-5F,
                                        0x1.8c415ap-6F, 0x1.5959aap-5F};
static const real sd_arctan_terms[5] = {-0x1.555512p-2F, 0x1.997b1cp-3F, -0x1.224b8p-3F,
                                        0x1.a012a4p-4F, -0x1.a4361cp-5F};

/* Each as the sum of two positive reals, so that infinity times it is not NaN. */
static const real sd_to_log2[2] = {0x1.715476p+0F, 0x1.4ae0cp-26F};
static const real sd_to_log10[2] = {0x1.bcb7bp-2F, 0x1.526e5p-26F};
static const real sd_root_two[2] = {0x1.6a09e6p+0F, 0x1.9fcef4p-26F};

#endif
