# The entries of the index. The chapters are searched for each, whatever its case, from
# the start of a word. A regular expression after the colon is searched for instead.
anisotropy: anisotrop
attention matrix:
attention sink: (attention )?sink
Bernstein's inequality: Bernstein
BBP transition: BBP( transition)?
BERT:
Bessel ladder: Bessel
bounded tokens:
bulk edge: (bulk )?edge\b
bulk:
Cauchy transform: (Cauchy|Stieltjes) transform
causal edge:
causal mask:
central limit theorem: central limit( theorem)?
clusters of keys: clusters?\b
compact operator: compact(?= if| exactly| operator)
compression: (double )?compress(ion|ing)
concentration of quadratic forms: quadratic form
condensation: condens
conditioning on the keys: conditioning|given (the )?keys
context:
delta method:
density of the bulk: density from|quartic
depth: depth\b
distilgpt2:
Dyson equation: Dyson( equation)?|equation for any mask
effective sample size: effective (sample size|keys)
entropy of a row: entropy
exponential tilt: (exponential )?tilt
feature:
gap in the bulk: gap\b|bulk splits
Gaussian equivalence: Gaussian equivalen(ce|t)
Gram recursion: Gram (recursion|matrix)
Hardy's inequality: Hardy
head: heads?\b
heavy tails: heavy[ -]tail
Hermite expansion: Hermite
horizon:
hybrid sampler: hybrid
importance sampling:
interlacing: interlac
inverse temperature: (inverse )?temperature
Jensen's inequality: Jensen
kernel matrix: kernel matri(x|ces)
KV cache: KV cache|key-value cache
key: keys?\b
Kolmogorov distance:
Lanczos method: Lanczos
layer: layers?\b
linear attention: linear attention|attention is linear
local control:
logit:
loss of a model: loss\b
Marchenko–Pastur law: Marchenko–Pastur
Markov's inequality: Markov's
MLP:
mean query:
mean square error: mean square
Mehler's formula: Mehler
needle:
normalizer:
outlier:
Perron mode: Perron( mode)?
Poisson process: Poisson( process)?
population law:
pre-norm and post-norm: (pre|post)-norm
QK-norm: QK-norm|normalized queries and keys
quadratic direction:
query: quer(y|ies)
Quest: Quest\b
rank collapse:
repeated tokens:
residual connection: residual (connection|layer|stream)|skip connection
resolvent:
row-stochastic matrix: row-stochastic
rotary embedding (RoPE): rotary|RoPE
rotation test: rotation test|null test
running average:
sample covariance matrix: sample covariance
sampling by weight: sampling by weight|weighted sampl
saturation: saturat
scale of the weights:
score:
Silverstein map: Silverstein( map)?
sliding window:
softmax:
Sherman–Morrison formula:
spike:
stable law: stable( laws?)?
sticking to the edge: stick
Stieltjes transform: (Cauchy|Stieltjes) transform
strong direction: strong directions?
surrogate:
sub-Gaussian law: sub-Gaussian
survey of heads: survey
systematic sampling:
Taylor bins:
token budget: (token )?budget
token: tokens?\b
top-k: top-k|top keys
Tracy–Widom law: Tracy–Widom
universality: universal|non-Gaussian
value: values?\b(?<!singular value)(?<!singular values)
Volterra operator:
Weyl's inequality: Weyl
Wishart matrix: Wishart( matrix)?
