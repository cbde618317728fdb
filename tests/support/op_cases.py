"""The calls that the op test compares with torch.

Each line is an expression over the tensors that `op_values.arguments` makes. A heading names the
types that its lines run in: f is float32, d is float64 and i is int64. After a `~` stands the size
of the terms that cancel in that result: the error may be relative to it, and not to the result.
"""

ELEMENTWISE = """
[fdi]
a + b; a - b; a * b; a / b; -a; a.abs(); a + 3; 3 - a; a * -2; a / 7; 7 / a; a.square(); a ** 3
torch.add(a, b, alpha=2); torch.sub(a, 5, alpha=3); torch.rsub(a, b, alpha=2); a * 0.1; a + 1e-8
a // nonzero; a // 7; a // -7; a % 7; a % -7; 100 % nonzero; torch.fmod(-100 + 0 * a, nonzero)
torch.fmod(a, 7); torch.div(a, nonzero, rounding_mode="trunc"); a.div(3, rounding_mode="floor")
torch.maximum(a, b); torch.minimum(a, b); torch.fmax(a, b); torch.fmin(a, b); a.clamp(min=0)
a.clamp(max=3); a.clamp(-2, 3_000_000_000); a.clamp(min=b); a.clamp(b, b.flip(0)); a.clamp_min(1)
a.clamp_max(5); a.clamp_min(b); a.clamp_max(b); a.relu(); a.sign(); a.sgn(); a.signbit()
a.floor(); a.ceil(); a.round(); a.trunc(); a.isnan(); a.isinf(); a.isfinite()
a == b; a != b; a < b; a <= b; a > b; a >= b; a == 1; a != 0; a < 0.5; a <= 5; a > 2**31; a >= 0
torch.where(a > b, a, b); torch.where(a > 0, a, 0.1); a.masked_fill(a < b, -7); a.bool()
a.float(); a.double(); a.clone().add_(b).mul_(3).clamp_(min=-9); a.sqrt(); a.exp()
[fd]
a * 1.000001; a / 0.999999; a - 1e-9; a * (1 + 1e-12); a + 1e-60; a - 1_700_000_060.5
a.reciprocal(); a.rsqrt(); a ** 0.5; a ** -0.5; a ** -1; a ** -2; a ** 0; a ** 1.7; a ** b; 2 ** a
a // 0.1; a // b; mild % b; a.frac(); mild.round(decimals=2); mild.round(decimals=-1)
torch.copysign(a, b); torch.hypot(a, b); torch.atan2(a, b); torch.nan_to_num(a)
a.log(); a.log2(); a.log10(); a.log1p(); a.expm1(); a.exp2(); a.erf(); a.erfc(); a.logit()
a.logit(1e-3); torch.xlogy(a, b); a.abs().log2().floor().clamp(-20, 20); a.deg2rad(); a.rad2deg()
torch.logaddexp(a, b) ~ a.abs().clamp(max=1); torch.logaddexp2(a, b) ~ a.abs().clamp(max=1)
mild.sin() ~ mild; mild.cos() ~ 1; mild.tan(); mild.sinc() ~ 1; a.asin(); a.acos(); a.atan()
a.sinh(); a.cosh(); a.tanh(); a.asinh(); a.acosh(); a.atanh(); a.sigmoid(); a.sigmoid().log() ~ 1
F.relu6(a); F.leaky_relu(a, 0.2); F.elu(a); F.elu(a, 0.3); F.selu(a); F.celu(a, 0.7); F.silu(a)
F.gelu(finite) ~ finite; F.gelu(finite, approximate="tanh") ~ finite; F.mish(a); F.softplus(a)
F.softplus(a, 3, 5); F.logsigmoid(a); F.softsign(a); F.hardtanh(a, -0.1, 0.3); F.hardsigmoid(a)
F.hardswish(finite); F.softshrink(finite); F.threshold(a, 0.1, 7); F.prelu(a, a.new_full([1], 0.1))
torch.lerp(mild, mild.flip(0), 0.3) ~ 30; torch.lerp(mild, mild.flip(0), mild.sigmoid()) ~ 30
torch.addcmul(mild, mild, mild.flip(0), value=0.1) ~ mild; torch.isclose(a, b); mild.long()
torch.addcdiv(mild, mild, mild.abs() + 1, value=2) ~ mild; a.isposinf(); a.half().float()
torch.heaviside(finite, b); torch.zeros_like(a) + a.new_tensor(0.1); torch.full_like(a, 0.1)
[f]
a.logical_not(); torch.logical_and(a, b); torch.logical_or(a, b); torch.logical_xor(a, b)
(a > 0) & (b > 0); (a > 0) | (b > 0); (a > 0) ^ (b > 0); ~(a > 0); (a > 0) + (b > 0)
(a > 0) * (b > 0); (a > 0) > (b > 0); (a > 0) * b; torch.where(a > b, a > 0, b > 0)
a + b.double(); a * torch.tensor(0.1, dtype=torch.float64); a.double() == b; mild.int() * a
a.masked_fill(a < b, mild.min()); torch.cat([a, b.double()]); torch.stack([mild.long(), a])
[i]
a % nonzero; torch.fmod(a, nonzero); a & b; a | b; a ^ b; ~a; a & 255; a | 2**40; a ^ 5; a << 3
a >> 3; a << (b % 70); a >> (b % 70); a ** (b % 40); (a % 3 - 1) ** b; 2 ** (a % 70); a.int()
a.int() + b; a.to(torch.uint8); a + 2**60 + 1; torch.bitwise_left_shift(a, 2)
torch.bitwise_right_shift(a, b % 9); a.int().clamp(min=0); a.short().maximum(b.short())
a.int() // 7; a == 2**53 + 1; a.clamp(min=0.5)
"""

# These run with a free number of rows, of which there may be none.
STRUCTURAL = """
[fdi]
x.sum(); x.sum(0); x.sum(1, keepdim=True); cube.sum((0, -1)); x.prod(1); x[:5].prod(); x.cumsum(0)
x.cumprod(1); x.amax(); x.amax(0); x.amin(1, keepdim=True); x.max(); x.min(); x.max(1); x.min(0)
x.argmax(); x.argmax(1); x.argmin(0, keepdim=True); x.cummax(1); x.any(1); x.all(); x.all(0)
x.sort(dim=0, stable=True); x.sort(dim=1, descending=True, stable=True)
x.argsort(dim=0, stable=True); x.topk(2)[0]; x.topk(2, largest=False)[0]; x.kthvalue(2)[0]
x.median(1)[0]; x.median(); x.nonzero(); x.nanmedian(0)[0]
torch.unique(tidy, return_inverse=True, return_counts=True)
torch.searchsorted(tidy.sort(1)[0], tidy.flip(1), right=True)
x.index_add(0, index, y); x.index_copy(0, order, y); x.scatter_add(0, spread, y)
x.scatter_reduce(0, spread, y, "mean"); x.scatter_reduce(0, spread, y, "mean", include_self=False)
tidy.scatter_reduce(0, spread, tidy.flip(0), "amax")
tidy.index_reduce(0, index, tidy.flip(0), "amin", include_self=False)
torch.zeros_like(tidy).scatter_reduce(0, spread, tidy, "amax", include_self=False)
small.index_reduce(0, index, small, "prod"); x.index_put((index,), y, accumulate=True)
torch.einsum("...i,...i", small, small.flip(0))
torch.einsum("ni,nj,nk->ij", small, small, small[:, :1])
torch.einsum("nii->n", small[:, :4].view(-1, 2, 2)); torch.einsum("ab,cd->dca", small, small[:, :2])
x.scatter_add(1, columns, y); small @ small.T; small.T @ small
torch.linalg.cross(small[:, :3], small[:, 3:]); F.pad(x, (1, 2, 0, 1), value=7)
x.new_full((x.size(0), 2), 2**53 + 1); x.diff(dim=1)
[fd]
x.mean(); x.mean(0); x.mean(-1, keepdim=True); x.var(1); x.std(0); x.var(unbiased=False)
x.nansum(1); torch.var_mean(small + 4, 0, keepdim=True); torch.std_mean(small + 4, 1, correction=0)
(small + 1e4).var(0)
x.norm(dim=1); x.norm(); x.norm(p=1, dim=0); x.norm(p=3, dim=1); x.norm(p=torch.inf, dim=1)
x.norm(p=0, dim=1); x / (x.norm(dim=1, keepdim=True) + 1e-8); F.normalize(x); x.logsumexp(1) ~ 1
x.softmax(1); x.softmax(0); x.log_softmax(1) ~ 1; x.logcumsumexp(1) ~ 1; F.glu(x)
F.cosine_similarity(small, small.flip(0)) ~ 1; F.pairwise_distance(small, small.flip(0))
F.layer_norm(small, [6], weight[0], weight[1]) ~ 9; F.layer_norm(small * 1e-3, [6]) ~ 1
F.layer_norm(small[None] + (small[None] + 4096), [6], weight[0], weight[1]) ~ 300
F.batch_norm(small, weight[0], weight[1].abs(), weight[2], weight[3]) ~ 99; F.rms_norm(small, [6])
F.group_norm(small, 2, weight[0], weight[1]) ~ 9; F.linear(small, weight, weight[0, :4]) ~ 99
F.linear(small.view(-1, 1, 6), weight) ~ 99; (small @ weight.T) * 0.1 ~ 9
(small / 3) @ weight.T ~ 9; torch.addmm(weight[0, :4], small, weight.T, beta=0.1, alpha=0.3) ~ 99
small.mv(weight[0]) ~ 99; small[:, 0].dot(small[:, 1])
torch.bmm(small.view(-1, 2, 3), small.view(-1, 3, 2))
torch.baddbmm(weight[:2, :2], small.view(-1, 2, 3), small.view(-1, 3, 2), alpha=0.1) ~ 9
torch.einsum("nhd,nkd->nhk", small.view(-1, 2, 3), small.view(-1, 2, 3))
torch.outer(x[:, 0], weight[0]); distances(small, small); distances(small, weight, 1)
distances(small, weight, 3); distances(small, weight, torch.inf); distances(small, small, 0)
distances(small.repeat(1, 2) + 100.1, small.repeat(1, 2) + 100.1)
torch.linalg.det(small[:, None, :3] * small[:, 3:, None] + weight[:3, :3]) ~ 999
torch.linalg.det(small[:, :4].view(-1, 2, 2)) ~ 9
torch.linalg.inv(torch.diag_embed(small[:, :3].abs() + 9) + weight[:3, :3]) ~ 0.1
attend(small, None) ~ 9; attend(small, small[:, :1] + small[:, 1] > 0) ~ 9
attend(small, small[:, :1] * small[:, 1]) ~ 9; attend(small, None, is_causal=True, scale=0.1) ~ 9
torch.arange(0, x.size(0), 0.1, dtype=x.dtype); torch.linspace(0.1, 5, 7, dtype=x.dtype)
x / x.size(0); x * (x.size(0) * 0.1); x * torch.sym_sqrt(x.size(0)); x.cumprod(0)[:3]
[f]
x.view(-1); x.reshape(-1, 2, 3); cube.flatten(0, 1); cube.flatten(1); x.unflatten(1, (3, 2)); x.t()
cube.permute(2, 0, 1); cube.transpose(0, 2); cube.mT; x[:, None].squeeze(1); x.squeeze(1); x[:, 2]
(x[:, None] * x[None]).flatten(0, 1); x[1:]; x[:-1]; x[::2]; x[:, -4:5:2]; x.narrow(1, 1, 3)
x.flip(0); x.roll(2, 0); x.roll(-1); x.roll((1, 8), (0, 1)); x.split(4, 1); x.split([1, 5], 1)
x.chunk(3, 1); x[:, :5].chunk(2, 1); x.unbind(1); torch.cat([x, y])
torch.cat([x, x.new_zeros(0), y], 1); torch.stack([x, y], -1); x[:, :1].expand(-1, 4)
x.repeat(2, 3); x.repeat_interleave(2, 0); x.tril(1); x.repeat_interleave(2, 1); x.triu()
x.diagonal(); weight.diagonal(1); cube.diagonal(-1, 2, 1); torch.diag(x[:, 0]); x.unfold(1, 3, 2)
F.pad(x, (-1, 2)); F.pad(x, (0, x.size(0))); x.detach().contiguous(); torch.eye(x.size(0)); x[index]
x[index - x.size(0)]; x[:, columns[:, 0]]; x[index, columns[:, 0]]; x[x[:, 0] > 0]; x[x > 0]
cube[:, columns[:, :2] % 2, columns[:, 2:4] % 3]; cube[index, :, columns[:, 0] % 3]
x.gather(0, spread); x.gather(1, columns[:, :2]); x.index_select(0, index.int())
x.masked_select(y > 0); x.take(columns); x[torch.arange(x.size(0) - 1, -1, -1)]
F.embedding(columns % 4, weight); F.one_hot(columns, 6); x.scatter(1, columns[:, :1], y)
x.scatter(1, columns, 0.1); x.index_fill(0, index, 3); x.scatter(1, columns, 2.0, reduce="multiply")
x.scatter(0, spread, y, reduce="add"); x.masked_scatter(y > 0, y); assigned(x, order, y)
assigned(x, y > 0, 0.1); assigned(x, (..., 2), y[:, 0]); assigned(x, (..., slice(1, 3)), y[:, :1])
assigned(x, (..., slice(1, None, 2)), 7); assigned(x, (order, columns[:, 0]), y[:, 0])
assigned(x, slice(1, None), y[1:]); x.clone().copy_(weight[0]); x.clone().fill_(3)
x.clone().zero_(); torch.ones_like(x); x.new_zeros(x.size(0)); x.new_ones(2, 3)
torch.zeros(x.size(0), 2); torch.ones(x.size(0)); torch.full((x.size(0),), 0.5)
torch.empty(3).fill_(x.size(0)); torch.arange(x.size(0)); torch.arange(2, x.size(0) + 2)
torch.arange(x.size(0), 0, -2); index % x.size(0); index // x.size(0); index + x.size(0) // 2
index < x.size(0) - 3; (x > 0).sum(0); (x > 0).cumsum(0); (x > 0).max(1)
(x > 0).sort(dim=1, stable=True); cube.any((0, 1)); x.sum(1, dtype=torch.float64)
x.softmax(1, dtype=torch.float64); torch.aminmax(x, dim=1); x.cummin(0); x.nanmedian()
x.count_nonzero(1); x.sum().sum(); x.sum().softmax(0); torch.bucketize(x, weight[0].sort()[0])
torch.searchsorted(tidy[:, 0].sort()[0], y)
F.conv1d(small.view(-1, 2, 3), weight[:, :4].view(4, 2, 2), weight[0, :4], padding=1) ~ 99
F.conv2d(small.view(-1, 1, 2, 3), weight.view(4, 1, 2, 3), padding=1) ~ 99
F.max_pool1d(small.view(-1, 1, 6), 2); F.avg_pool1d(small.view(-1, 1, 6), 2)
F.dropout(x, 0.5, False); F.batch_norm(small.view(-1, 2, 3), None, None, training=True) ~ 9
F.bilinear(small[:, :2], small[:, :3], weight.view(4, 2, 3)) ~ 99
F.embedding_bag(columns % 4, weight, mode="max", padding_idx=1); weight[:1].squeeze()
x.sum(1).any()
bag_sums(weight, index, small[:, 0]) ~ 9
recurrent(small, weight, 3) ~ 1; recurrent(small, weight, 4) ~ 1
torch.lstm_cell(small[:, :3], [small[:, :1]] * 2, *cell(weight, 4)) ~ 1
self_attention(small, weight) ~ 99
torch.gru_cell(small[:, :3], small[:, :1], *cell(weight, 3)) ~ 1; asserting(x)
x * torch.tensor([2.0])
F.group_norm(small.view(-1, 2, 3), 1) ~ 9; F.group_norm(small.T[None], 2)[0].T ~ 9
small.clone().as_strided((small.size(0), 2), (6, 2), 1)
F.instance_norm(small.view(-1, 2, 3)) ~ 9; x.T.reshape(-1); x.T.flatten(); x.new_empty(2).fill_(1)
x[:]
torch.empty_like(x).copy_(y); x * x.numel(); x[: x.size(0) // 2]; x * (x > 0).sum().item()
small.mm(small.T)
[i]
torch.unique_consecutive(index, return_inverse=True, return_counts=True); torch.isin(x, y[:, 0])
torch.unique(columns.T[:2] % 2, dim=1, return_inverse=True, return_counts=True); x.int().sum(0)
torch.zeros_like(index).index_add(0, index, torch.ones_like(index)); x.int().amax(1)
(x > 0).index_put((index,), y > 0, accumulate=True); x.int().scatter_add(0, spread, y.int())
"""

# What `torch.autograd.grad` leaves in a traced program.
GRADIENTS = """
[fd]
aten.sigmoid_backward(y, x.sigmoid()) ~ y; aten.tanh_backward(y, x.tanh()) ~ y
aten.silu_backward(y, small) ~ y; aten.softplus_backward(y, small, 2, 20)
aten.gelu_backward(y, small) ~ y; aten.threshold_backward(y, tidy, 0)
aten.leaky_relu_backward(y, x, 0.2, False); aten.elu_backward(y, 1, 1, 1, False, small)
aten.hardtanh_backward(y, tidy, -1, 1); aten.mish_backward(y, small) ~ y
aten._softmax_backward_data(small, small.softmax(1), 1, x.dtype) ~ 9
aten._log_softmax_backward_data(small, small.log_softmax(1), 1, x.dtype) ~ 9
aten.slice_backward(x, [x.size(0), 9], 1, 1, 7, 1); aten.select_backward(x, [x.size(0), 2, 6], 1, 1)
aten.index_select_backward(y, x.shape, 0, index)
aten.embedding_dense_backward(y, index, x.size(0), -1, False)
aten._cdist_backward(small[:, :4].contiguous(), small, weight, 2.0, distances(small, weight)) ~ 9
layer_norm_gradient(small, weight[0]) ~ 99
"""
