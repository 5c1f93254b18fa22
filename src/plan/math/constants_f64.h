/* The numbers that `tools/fit_math.py f64` derives. Lowest powers first. */
#ifndef SD_PLAN_MATH_CONSTANTS_F64_H
#define SD_PLAN_MATH_CONSTANTS_F64_H

enum { SD_TABLE_BITS = 4, SD_TABLE_SIZE = 1 << SD_TABLE_BITS };

static const real sd_ln2_hi = 0x1.62e42fefap-1;
static const real sd_ln2_lo = 0x1.cf79abc9e3b3ap-40;
static const real sd_log2_e = 0x1.71547652b82fep+0;
/* The bits of 2^(j / size), less j in the top of the fraction field; and the logarithm
 * of the factor that rounding took from that power. */
enum { SD_EXP_POWER, SD_EXP_LOST };
static const real sd_exp_table[SD_TABLE_SIZE][2] = {{0x1p+0, 0x0p+0},
                                                    {0x1.fb5586cf9890fp-1, 0x1.79aa65d837b6cp-54},
                                                    {0x1.f72b83c7d517bp-1, -0x1.01b15eaa59348p-55},
                                                    {0x1.f387a6e756238p-1, 0x1.68efde3a8a894p-54},
                                                    {0x1.f06fe0a31b715p-1, 0x1.34d754db0abb6p-55},
                                                    {0x1.edea64c123422p-1, 0x1.59f48a72a4c6dp-55},
                                                    {0x1.ebfdad5362a27p-1, 0x1.690cebb7aafbp-56},
                                                    {0x1.eab07dd485429p-1, 0x1.063e1e21c5409p-54},
                                                    {0x1.ea09e667f3bcdp-1, -0x1.3b3efbf5e2229p-54},
                                                    {0x1.ea11473eb0187p-1, -0x1.b32dcb94da51dp-56},
                                                    {0x1.eace5422aa0dbp-1, 0x1.db72fc1f0eab4p-55},
                                                    {0x1.ec49182a3f09p-1, 0x1.1affc2b91ce27p-56},
                                                    {0x1.ee89f995ad3adp-1, 0x1.c1a7792cb3387p-55},
                                                    {0x1.f199bdd85529cp-1, 0x1.36eae30af0cb3p-56},
                                                    {0x1.f5818dcfba487p-1, 0x1.4a385a63d07a7p-56},
                                                    {0x1.fa4afa2a490dap-1, -0x1.ff7128fd391f1p-55}};
/* (exp(r) - 1 - r) / r^2 */
static const real sd_exp_terms[6] = {0x1.0000000000003p-1,  0x1.5555555555555p-3,
                                     0x1.55555554a0109p-5,  0x1.11111110e47c7p-7,
                                     0x1.6c18297046598p-10, 0x1.a01b132345ccfp-13};

/* log(m) = hi + lo + log(1 + r), with r = m * inverse - 1 exact in m's cell. */
static const real sd_log_cells = 0x1.31p+4;
enum { SD_LOG_INVERSE, SD_LOG_HI, SD_LOG_LO };
static const real sd_log_table[SD_TABLE_SIZE][4] = {
    {0x1.3p+0, -0x1.5ff3070a78p-3, -0x1.3d3c873e20a07p-43},
    {0x1.2p+0, -0x1.e27076e2bp-4, 0x1.a342c2af0003cp-45},
    {0x1.1p+0, -0x1.f0a30c011p-5, -0x1.8a9985f325c5cp-43},
    {0x1p+0, 0x0p+0, 0x0p+0},
    {0x1.e8p-1, 0x1.894aa14ap-5, -0x1.32f32ba0b44dp-43},
    {0x1.dp-1, 0x1.9335e5d598p-4, -0x1.b3ba8f150ae0ap-43},
    {0x1.b8p-1, 0x1.365fcb0158p-3, 0x1.0162fa8234b73p-43},
    {0x1.a8p-1, 0x1.823c16551cp-3, -0x1.c3e448cb39c3p-43},
    {0x1.98p-1, 0x1.d1037f2654p-3, 0x1.e7b5818a49092p-43},
    {0x1.88p-1, 0x1.1178e8227ep-2, 0x1.1ef78ce2d07f2p-44},
    {0x1.78p-1, 0x1.3c25277334p-2, -0x1.cf895693f2854p-43},
    {0x1.68p-1, 0x1.68ac83e9c6p-2, 0x1.42834c9d5bae8p-43},
    {0x1.6p-1, 0x1.7fafa3bd82p-2, -0x1.5c8243204959ap-43},
    {0x1.56p-1, 0x1.9d32bea15ep-2, 0x1.a76187bcbcfd4p-43},
    {0x1.54p+0, -0x1.22941fbcf8p-2, 0x1.a6976f5eb0963p-44},
    {0x1.4p+0, -0x1.c8ff7c79a8p-3, -0x1.a21ac25d81ef3p-43}};
/* (log(1 + r) - r + r^2 / 2) / r^3 */
static const real sd_log_terms[10] = {
    0x1.5555555555555p-2, -0x1.000000000001ap-2, 0x1.999999999b11bp-3, -0x1.55555554ffc3p-3,
    0x1.2492491641582p-3, -0x1.00000316c2c6fp-3, 0x1.c71ccae3a2cb6p-4, -0x1.998172f70562fp-4,
    0x1.746b471f1c307p-4, -0x1.778a1b296dc9p-4};

static const real sd_two_over_pi = 0x1.45f306dc9c883p-1;
static const real sd_half_pi[3] = {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54,
                                   -0x1.f1976b7ed8fbcp-110};
/* (sin(r) - r) / r^3 and (cos(r) - 1) / r^2, in powers of r^2. */
static const real sd_sin_terms[6] = {-0x1.5555555555547p-3,  0x1.111111110f576p-7,
                                     -0x1.a01a019bae2p-13,   0x1.71de351f8e535p-19,
                                     -0x1.ae5e2002c59ccp-26, 0x1.5d7e5b2668e8ep-33};
static const real sd_cos_terms[7] = {-0x1p-1,
                                     0x1.5555555555549p-5,
                                     -0x1.6c16c16c14bf2p-10,
                                     0x1.a01a019c2ab35p-16,
                                     -0x1.27e4f7aa576f5p-22,
                                     0x1.1ee9abfb35299p-29,
                                     -0x1.8f8df3bdf001ep-37};

/* erf(j * width + d) in powers of d. */
static const real sd_erf_width = 0x1.9p-2;
static const real sd_erf_limit = 0x1.8p+2;
enum { SD_ERF_TERMS = 14 };
static const real sd_erf_table[SD_TABLE_SIZE][14] = {
    {0x0p+0, 0x1.20dd750429b6dp+0, 0x1.14c93da1d898bp-47, -0x1.812746b03cca9p-2,
     0x1.736debbbf1541p-34, 0x1.ce2f20b59bb0ap-4, 0x1.6fb37f1b0dc35p-24, -0x1.b832c7b1e651cp-6,
     0x1.045cbb62d1e8cp-16, 0x1.4ebe38bb967fap-8, 0x1.31054f3b3274cp-11, -0x1.647b42a238752p-9,
     0x1.c5a749412597bp-9, -0x1.631f6e7297bf1p-9},
    {0x1.ad68966569a87p-2, 0x1.eff8c4b1375dcp-1, -0x1.837a59aa73544p-2, -0x1.cb7bf78e2e82ep-3,
     0x1.5c0fc7762eb0bp-3, 0x1.4dd7b2d00c48dp-5, -0x1.9ebc1e0bc3eabp-5, -0x1.09977dc2b3af2p-8,
     0x1.7074a3bc95a66p-7, -0x1.8a40fdfad1127p-13, -0x1.041881e419c3p-9, 0x1.64e4773e31f8cp-13,
     0x1.2d3984a1198b8p-12, -0x1.e275ca8400015p-16},
    {0x1.762870f720c6fp-1, 0x1.39ccc1b136d5ap-1, -0x1.ea4feea4e5963p-2, 0x1.715e595343b7bp-5,
     0x1.22cdbdb4a822bp-3, -0x1.da50ae551a77bp-5, -0x1.75578edeae805p-6, 0x1.35331bc66df6bp-6,
     0x1.39c70990d6d55p-10, -0x1.fc37a743e3ea7p-9, 0x1.9c576845753ccp-12, 0x1.2f911fdb5dceep-11,
     -0x1.1a2a5f77773cap-13, -0x1.1cfe89c89d9e4p-14},
    {0x1.ce1962c0e0d8bp-1, 0x1.24a55399ea238p-2, -0x1.56f1bdf85e48bp-2, 0x1.54c0d66d77c5ep-3,
     0x1.cf82babf2711ap-7, -0x1.cf38b99a85d7bp-5, 0x1.2c17277816b6ep-6, 0x1.e06b87a254906p-8,
     -0x1.8df834d70e2bcp-8, 0x1.470c47a217237p-13, 0x1.1181b88f100bbp-10, -0x1.02fa956300ef1p-12,
     -0x1.d5cdabb46d9dcp-14, 0x1.9217f4c5dd918p-15},
    {0x1.f21c9f12f0677p-1, 0x1.92470a61b6966p-4, -0x1.3a47801c56ad4p-3, 0x1.0453f90d3bc94p-3,
     -0x1.8a7c6a237c25cp-5, -0x1.075c087fbc356p-7, 0x1.16f9c9b58152ep-6, -0x1.74c2fcea69beep-8,
     -0x1.760c434c0bcb7p-10, 0x1.a3cdeba4ff64p-10, -0x1.02bd9ce8a228fp-12, -0x1.92ae0405ff8f7p-13,
     0x1.698e5a2124e73p-14, 0x1.c51ba7cb5bdf6p-18},
    {0x1.fd0f5317f582fp-1, 0x1.978ae8b55ce16p-6, -0x1.8dfda7411dfb3p-5, 0x1.c24b2053e3a9ap-5,
     -0x1.33137b25d6c07p-5, 0x1.a342ba0d0a862p-7, 0x1.b4bbb94c2da0fp-10, -0x1.04937d7e5822ap-8,
     0x1.9f5c2343ddb82p-10, 0x1.664b92e1e928ep-14, -0x1.4b05dc8da4f44p-12, 0x1.9b7420c7ec09cp-14,
     0x1.63fde69267196p-16, -0x1.508961f04429cp-16},
    {0x1.ff87b1913e853p-1, 0x1.30499b5039586p-8, -0x1.6496420204f95p-7, 0x1.fa73d7eb1ad14p-7,
     -0x1.daa3005ab8b17p-7, 0x1.250942c396c87p-7, -0x1.99757ad6ad63ep-9, -0x1.39040a343601cp-15,
     0x1.6a6ee9e626affp-11, -0x1.71ead07880c02p-12, 0x1.626297540ef8ep-15, 0x1.4bd9e6ea3ce9bp-15,
     -0x1.4e32e42f00f14p-16, 0x1.76ebf9537be5cp-19},
    {0x1.fff18ebe2b0e1p-1, 0x1.4ee1429bf7cbep-11, -0x1.c9d7f91145ddbp-10, 0x1.8566142161867p-9,
     -0x1.c812e5ff1320dp-9, 0x1.7e02d8bc1ef74p-9, -0x1.c522962eae87cp-10, 0x1.583413cb2a19ep-11,
     -0x1.48bac6089edf4p-14, -0x1.4fa9b8e78c565p-14, 0x1.e2eb744843feep-15, -0x1.05818ed009074p-16,
     -0x1.5dea4efd6135dp-21, 0x1.7f6e3a1b3b2acp-19},
    {0x1.fffeb3ebb267bp-1, 0x1.0f9e1b4dd34c9p-14, -0x1.a8670aa943ce2p-13, 0x1.a3737e2a46e58p-12,
     -0x1.24544f147f397p-11, 0x1.2e7e76338920ap-11, -0x1.da4961f2c4983p-12, 0x1.176cfd23f0c9ap-12,
     -0x1.d2b4db3c41a2dp-14, 0x1.aaeb6cc970fc1p-16, 0x1.0eff654105751p-18, -0x1.a53baf33cfc9cp-18,
     0x1.75a6396cd4763p-20, -0x1.2bc93282cddedp-20},
    {0x1.ffffe9bf4098cp-1, 0x1.44ba86467132dp-18, -0x1.1d67f00b54c68p-16, 0x1.40ee07ac13b9p-15,
     -0x1.024889e5273f6p-14, 0x1.3b124fca2639bp-14, -0x1.2c59d7cdd1f1fp-14, 0x1.c55859fd61094p-15,
     -0x1.0d8c08bf46468p-15, 0x1.ea574c2f4fc6ep-17, -0x1.4ffd0506c69fep-18, 0x1.092bb7549eac2p-21,
     0x1.0c48cbfcc89d1p-18, -0x1.d2f1dc983e4f5p-25},
    {0x1.fffffee3cc32cp-1, 0x1.1e1e857aa7a1cp-22, -0x1.1769ce038f062p-20, 0x1.5fe5d4881aa0ep-19,
     -0x1.405db1e9eb744p-18, 0x1.bfc962f0e00dcp-18, -0x1.f199cb7dfc9dfp-18, 0x1.c0c78654453aap-18,
     -0x1.4caa4686283c8p-18, 0x1.904bc28d52934p-19, -0x1.2f802d15a6886p-20, 0x1.70a67a4f366eap-21,
     -0x1.71a16e1d92755p-19, -0x1.2f751e2b2e639p-20},
    {0x1.fffffff57632dp-1, 0x1.7397c5a675d92p-27, -0x1.8f2c0831d93b6p-25, 0x1.161fb537bbbc6p-23,
     -0x1.1a2257533f461p-22, 0x1.bb32df6175632p-22, -0x1.17c1cbfd41781p-21, 0x1.22b6d59d54a48p-21,
     -0x1.fa6caca521edap-22, 0x1.70dff65f91dfp-22, -0x1.7d800cfefda4p-23, 0x1.d1f0669b25494p-24,
     -0x1.5706f670933ep-22, 0x1.5d28f3d5199a5p-26},
    {0x1.ffffffffb5be5p-1, 0x1.63ac6ba86a42ep-32, -0x1.a0cf16544248cp-30, 0x1.3e37fdf2348d3p-28,
     -0x1.6370c8caa340ap-27, 0x1.357877c934956p-26, -0x1.b8d7118d419b9p-26, 0x1.fd479cb2cb7bp-26,
     -0x1.2b5c859bd908cp-26, 0x1.dbb0d4aee348bp-26, -0x1.1f6d4b277623dp-22, -0x1.a0bb5d9ee3f32p-25,
     0x1.0c59b4d88a871p-19, 0x1.038c410e12c7cp-21},
    {0x1.fffffffffe7cp-1, 0x1.f5cc89b1d8f42p-38, -0x1.3e99cb4abdc54p-35, 0x1.0859df9f9e76dp-33,
     -0x1.405948d025a1ep-32, 0x1.33e26c11748f2p-31, -0x1.1b5494fa52d3bp-30, 0x1.26d0f63691f15p-30,
     0x1.8ed71c2b1ac08p-28, 0x1.ea5adcc3855d2p-29, -0x1.3e4c09a5a163ep-23, -0x1.a52ea2039515bp-25,
     0x1.3d65e33c89684p-20, 0x1.ad52d3cfff09ep-22},
    {0x1.fffffffffffa2p-1, 0x1.04de60c83fbbap-43, -0x1.5f7de201b48ap-41, 0x1.40303fe67f288p-39,
     -0x1.16b77b04cb4a6p-37, 0x1.9a0c84543d198p-37, 0x1.4c09ba4f7edcbp-33, 0x1.b9ed9545aab4ep-34,
     -0x1.028a59c084a99p-27, -0x1.a0443a5b1c222p-29, 0x1.4fcf2c5f75cd7p-23, 0x1.133cfd4f2bc9dp-24,
     -0x1.514f4bf73f3dfp-20, -0x1.143a2440a114cp-21},
    {0x1.fffffffffffffp-1, 0x1.909c0a1dfbb79p-50, -0x1.bae996845af43p-47, 0x1.081f80a1f3e31p-45,
     0x1.b7b0fbbb123b7p-41, 0x1.56db155446b7ap-41, -0x1.5821b3b1d472cp-34, -0x1.3db002f68a5d7p-35,
     0x1.d1b074a981b8bp-29, 0x1.b6e24613ca792p-30, -0x1.300b9b0ee8a7fp-24, -0x1.1e4402cd7d55ap-25,
     0x1.3152de5a9024dp-21, 0x1.1f71c08dfa268p-22}};

/* normal_cdf(-a) * exp(a^2 / 2) / 2^64 in powers of a - c, then c. */
enum { SD_CDF_CELL_BITS = 2, SD_CDF_TERMS = 15 };
static const real sd_cdf_offset = 0x1.8p+1;
static const real sd_cdf_limit = 0x1.35p+5;
static const real sd_cdf_table[SD_TABLE_SIZE][16] = {
    {0x1.8bc35d20aa82cp-71, -0x1.7f0eb36533767p-76, 0x1.726c05cd4c878p-81, -0x1.65e0c1ebecc9dp-86,
     0x1.5972107bf89c2p-91, -0x1.4d24d3267f1d4p-96, 0x1.40fda2b3c6c6cp-101, -0x1.3500cbf9786b7p-106,
     0x1.293252029bba5p-111, -0x1.1d96ef5035b42p-116, 0x1.12312a1816497p-121,
     -0x1.06afb9ef780bcp-126, 0x1.f71f7e3bc97dcp-132, -0x1.fd71be29abc5cp-137,
     0x1.edd5b5d430b42p-142, 0x1.0802p+5},
    {0x1.5985fa02bc224p-71, -0x1.240a3330c7a6fp-76, 0x1.ed53ae607cc65p-82, -0x1.a062cc79b408p-87,
     0x1.5f339ec32d42bp-92, -0x1.280462cb3f4bdp-97, 0x1.f2a5500e703dp-103, -0x1.a3d22ffaaf738p-108,
     0x1.a45fb8c60f3c7p-113, -0x1.0cbbad1a874fcp-120, -0x1.09b2dfa0955ep-114,
     -0x1.136bc1abf9582p-118, 0x1.0c02615add8ap-114, 0x1.00e13b55ab104p-119,
     -0x1.afcf6b9fc3fa8p-116, 0x1.2e76p+5},
    {0x1p-65, -0x1.9884533d4365p-66, 0x1.fffffffffff78p-67, -0x1.1058377e2b5b5p-67,
     0x1.ffffffff60e46p-69, -0x1.b3c058b68da29p-70, 0x1.555553c5de2f4p-71, -0x1.f200388de8624p-73,
     0x1.5553863afe54fp-74, -0x1.ba8fe38c84a37p-76, 0x1.107c67df0910ep-77, -0x1.3d50dcef47fdap-79,
     0x1.51c8e72d33b5bp-81, -0x1.24c44ed27fabep-83, 0x1.29f7e6ecb65acp-86, 0x0p+0},
    {0x1.31e17db7c49a2p-66, -0x1.60d5f33124ee3p-67, 0x1.5808a3a77eef4p-68, -0x1.286a3acda11f8p-69,
     0x1.cf26ac3072a8bp-71, -0x1.4db0bad2ef4bcp-72, 0x1.c0bbff1c529c3p-74, -0x1.1c138113cd0c2p-75,
     0x1.54f50fce44a86p-77, -0x1.860ac51e828f1p-79, 0x1.ab304b5bb43cdp-81, -0x1.c1118b7ce7bf7p-83,
     0x1.c1df63c7b59e1p-85, -0x1.dfc58593fe076p-87, 0x1.831c610dd415ap-88, 0x1.848p-1},
    {0x1.a6e336f03ab06p-67, -0x1.740335001e6ep-68, 0x1.22a9a4ca47f82p-69, -0x1.9dbc5d788631dp-71,
     0x1.10a3bfd7a5ce2p-72, -0x1.50838225b26e6p-74, 0x1.88472cc36f7d9p-76, -0x1.b2afe4f51746ep-78,
     0x1.cc3d2008c5469p-80, -0x1.d38db43a9f8dfp-82, 0x1.c94f0e0eb58ep-84, -0x1.af9307d0a9e9dp-86,
     0x1.8b091a1c843b2p-88, -0x1.6d592e3fda3abp-90, 0x1.322538ce6c657p-92, 0x1.7ep+0},
    {0x1.21e7437ca7464p-67, -0x1.76c37b5d01ae3p-69, 0x1.c1119bc89a512p-71, -0x1.f8c452ac549a8p-73,
     0x1.0c694aed7416ap-74, -0x1.0fda57b74f7d4p-76, 0x1.078f6b93d4f3fp-78, -0x1.eb329770a3ca9p-81,
     0x1.b9716ca65056dp-83, -0x1.7fb529cc31bfdp-85, 0x1.435b4483aea76p-87, -0x1.089830c90d34fp-89,
     0x1.a57fdd6c00a55p-92, -0x1.532494d541038p-94, 0x1.03ece5445bfe2p-96, 0x1.3f6p+1},
    {0x1.b218f638317dep-68, -0x1.b32a5f4a6eb97p-70, 0x1.9eb8ee1d7bd28p-72, -0x1.79f39b56d8595p-74,
     0x1.4ae4442652e3p-76, -0x1.17544cb8c361ep-78, 0x1.c8207bf3febe3p-81, -0x1.691ddc54ba136p-83,
     0x1.15d4cde6c692ap-85, -0x1.a03b4525ca007p-88, 0x1.3007dc9b530aep-90, -0x1.b1b2ce6a71384p-93,
     0x1.311efa343131ep-95, -0x1.a9b288c43f5c9p-98, 0x1.8f8708db66d74p-101, 0x1.c1cp+1},
    {0x1.5bb399fab4a61p-68, -0x1.1c6ee235682abp-70, 0x1.c0fbe25502695p-73, -0x1.56f9180a2b7dcp-75,
     0x1.fc76a908a5e6bp-78, -0x1.6e8b7ccb88f9cp-80, 0x1.017615f14e612p-82, -0x1.60fbdf381b73bp-85,
     0x1.d8fc7e6bc29ap-88, -0x1.361c34b316fcbp-90, 0x1.8e5f1415555b7p-93, -0x1.f565cff111f8fp-96,
     0x1.36cdba8b2779cp-98, -0x1.8fab176816e0dp-101, 0x1.b24a22a206802p-104, 0x1.1fbp+2},
    {0x1.099fb3aae89ap-68, -0x1.511f73702879ep-71, 0x1.a23b7f0158f58p-74, -0x1.fbdc1993d31ebp-77,
     0x1.2e2c1fc0875c6p-79, -0x1.60c0bb3d8fcfap-82, 0x1.945d3a970bf99p-85, -0x1.c78b8a2f9e781p-88,
     0x1.f8c1af1284aap-91, -0x1.133cf5a9a0194p-93, 0x1.279cda6a1894ep-96, -0x1.3862293c963f3p-99,
     0x1.46450b522b8aap-102, -0x1.64f17b8656e5bp-105, 0x1.6531fcdd6a6f8p-108, 0x1.7f9p+2},
    {0x1.922c6e85d8c1ep-69, -0x1.864371896e52ap-72, 0x1.75804e559ec3ep-75, -0x1.60bb434c2e5b7p-78,
     0x1.48dedc6ebd96ap-81, -0x1.2ed9cd59f7dc5p-84, 0x1.13928b402fa06p-87, -0x1.efba82cca9c85p-91,
     0x1.b8e8e010c4b19p-94, -0x1.83e96295067aep-97, 0x1.51b4562adf425p-100, -0x1.22be459e30aep-103,
     0x1.ef2f812176cd5p-107, -0x1.b5b666284165bp-110, 0x1.7d575bbf2cd91p-113, 0x1.0028p+3},
    {0x1.4324bf7bc177dp-69, -0x1.fa68c169d744ap-73, 0x1.892b1a501dc08p-76, -0x1.2e863f60d5406p-79,
     0x1.cd80feec78d15p-83, -0x1.5d0661565a74bp-86, 0x1.05c56b2f04c24p-89, -0x1.857ae44cda8f6p-93,
     0x1.1f7407daa8afcp-96, -0x1.a504be06cd429p-100, 0x1.31e20de40a18p-103, -0x1.b95874ff07e48p-107,
     0x1.44bb50468f735p-110, -0x1.ce0a547458904p-114, 0x1.109c2f3eaeeffp-120, 0x1.408p+3},
    {0x1.0ea4bd684bf04p-69, -0x1.6435952026a2ap-73, 0x1.d1c1b63f3d464p-77, -0x1.2e8a4571446cfp-80,
     0x1.868f8a90d0a7ep-84, -0x1.f5110b27832e5p-88, 0x1.3f76ac4c2d2b5p-91, -0x1.94ec346ceee71p-95,
     0x1.fe39347743edfp-99, -0x1.3f9a3b4c479a1p-102, 0x1.8e6acaa933554p-106,
     -0x1.ec254e733f757p-110, 0x1.14f8fdd303fe6p-113, -0x1.9d88a9aafcf71p-117,
     0x1.1e90b06e5d40ap-118, 0x1.7fc8p+3},
    {0x1.b1968dce3b90ep-70, -0x1.ca351ffa8cd6ap-74, 0x1.e2282d6c25fefp-78, -0x1.f937ea41ff572p-82,
     0x1.0796be2a7f3f1p-85, -0x1.11e9ee1724aaep-89, 0x1.1b7c58340f00fp-93, -0x1.24368cf0d2e77p-97,
     0x1.2c0342e18d8fdp-101, -0x1.32d11569c6f4ep-105, 0x1.388d899a9e51cp-109,
     -0x1.3cb2b7fcbffacp-113, 0x1.400fc33eb8637p-117, -0x1.56972dcf66806p-121,
     0x1.59bc89d91d62ap-125, 0x1.e048p+3},
    {0x1.571f2856f13c5p-70, -0x1.1f68cbe900b86p-74, 0x1.e02f1bcf4d68dp-79, -0x1.900dab0bc0472p-83,
     0x1.4c6855575e5e7p-87, -0x1.137884ca51c39p-91, 0x1.c7606f3f872aep-96, -0x1.7768df4c7f8c6p-100,
     0x1.34afc2587ab03p-104, -0x1.fa58f21a1a65ap-109, 0x1.9e453b35c22eap-113,
     -0x1.51d78a921c41ep-117, 0x1.115111f7ea8fap-121, -0x1.cf2235af04221p-126,
     0x1.afda753777a48p-130, 0x1.2ff4p+4},
    {0x1.1bc5817ef366ap-70, -0x1.897fe602af14p-75, 0x1.10522afdc5f94p-79, -0x1.7838b311784aep-84,
     0x1.03675b9a2d757p-88, -0x1.650fd0ba85397p-93, 0x1.ea9736efbb09cp-98, -0x1.506acfafb3a9p-102,
     0x1.cc8d8a8cbf9aep-107, -0x1.3ab0d31df78f6p-111, 0x1.ae24db65d4892p-116,
     -0x1.24152e8ec3cb2p-120, 0x1.43606c1880789p-125, -0x1.1972e3bc62fcep-129,
     0x1.684ffbbf86d44p-131, 0x1.6fd8p+4},
    {0x1.e35517adfbccep-71, -0x1.1d89393ab1004p-75, 0x1.50e9a9fff0d15p-80, -0x1.8cff61f263bc1p-85,
     0x1.d32b67c5908b9p-90, -0x1.128133230281ep-94, 0x1.4229c3c426281p-99, -0x1.79980dc84ba23p-104,
     0x1.b9fbc41867f51p-109, -0x1.02583ef959868p-113, 0x1.2c87245e21b8bp-118,
     -0x1.5c79a9f186ce6p-123, 0x1.26838657d7eedp-127, -0x1.665811c1fcad4p-132,
     -0x1.6d7effe2957a6p-133, 0x1.b028p+4}};

/* (arcsin(r) - r) / r^3 and (arctan(r) - r) / r^3, in powers of r^2. */
static const real sd_arcsin_terms[12] = {
    0x1.555555555539p-3,  0x1.333333336e6dcp-4, 0x1.6db6db428e924p-5,  0x1.f1c72c3067c52p-6,
    0x1.6e89f538cb63dp-6, 0x1.1c6bd0b7c2677p-6, 0x1.c6ff3905173adp-7,  0x1.8eb8690a3972ep-7,
    0x1.ac324962fb756p-8, 0x1.3fac615a896fp-6,  -0x1.095b35d5069d4p-6, 0x1.05424c9885316p-5};
static const real sd_arctan_terms[12] = {
    -0x1.5555555555516p-2, 0x1.99999999911d5p-3, -0x1.24924921628afp-3, 0x1.c71c7092c17e4p-4,
    -0x1.745cf4fd12647p-4, 0x1.3b1140eb12387p-4, -0x1.10f33feb01115p-4, 0x1.dfeb34b7139b2p-5,
    -0x1.a3a0131a08651p-5, 0x1.570b106af5772p-5, -0x1.c1c32bb075f57p-6, 0x1.4be0be8f864a4p-7};

/* Each as the sum of two positive reals, so that infinity times it is not NaN. */
static const real sd_to_log2[2] = {0x1.71547652b82fep+0, 0x1.777d0ffda0d24p-56};
static const real sd_to_log10[2] = {0x1.bcb7b1526e50ep-2, 0x1.95355baaafad3p-57};
static const real sd_root_two[2] = {0x1.6a09e667f3bccp+0, 0x1.21165f626cdd5p-53};

#endif
