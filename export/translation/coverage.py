"""The aten ops that `tests/export/translation/test_aten_ops.py` compares with torch.

That test fails unless its cases use exactly these, after decomposition.
"""

from torch.export import ExportedProgram
from torch.fx import GraphModule

TESTED_OPS = frozenset(
    """
    __lshift__.Scalar __lshift__.Tensor __rshift__.Scalar __rshift__.Tensor _assert_async.msg
    _assert_scalar _assert_tensor_metadata _cdist_backward _linalg_det _local_scalar_dense
    _native_batch_norm_legit.no_stats _native_batch_norm_legit_no_training _to_copy _unique2
    _unsafe_index_put _unsafe_view abs acos acosh add.Scalar add.Tensor addcdiv addcmul addmm all
    all.dim amax amin any any.dim any.dims arange arange.start arange.start_step argmax argmin
    as_strided asin asinh atan atan2 atanh avg_pool1d baddbmm bilinear bitwise_and.Scalar
    bitwise_and.Tensor bitwise_left_shift.Tensor_Scalar bitwise_not bitwise_or.Scalar
    bitwise_or.Tensor bitwise_right_shift.Tensor bitwise_xor.Scalar bitwise_xor.Tensor bmm
    bucketize.Tensor cat cdist ceil celu clamp clamp.Tensor clamp_max clamp_max.Tensor clamp_min
    clamp_min.Tensor clone constant_pad_nd conv1d conv2d copy copysign.Tensor cos cosh cummax cummin
    cumprod cumsum deg2rad detach diagonal div.Tensor div.Tensor_mode dot einsum elu embedding
    embedding_bag.padding_idx empty.memory_format empty_like eq.Scalar eq.Tensor erf erfc exp exp2
    expand expm1 fill.Scalar fill.Tensor flip floor floor_divide fmax fmin fmod.Scalar fmod.Tensor
    frac full full_like gather ge.Scalar ge.Tensor gelu gru.input gt.Scalar gt.Tensor hardsigmoid
    hardswish hardtanh hypot index.Tensor index_add index_copy index_put index_reduce index_select
    isin.Tensor_Tensor isinf isnan kthvalue layer_norm le.Scalar le.Tensor leaky_relu lerp.Scalar
    lerp.Tensor linalg_cross linalg_inv linalg_vector_norm linear linspace log log10 log1p log2
    log_sigmoid log_softmax.int logaddexp logaddexp2 logcumsumexp logical_and logical_not logical_or
    logical_xor logit logsumexp lstm.input lt.Scalar lt.Tensor masked_fill.Scalar masked_fill.Tensor
    masked_scatter masked_select matmul max max.dim max_pool1d maximum mean mean.dim median
    median.dim min min.dim minimum mish mish_backward mm mul.Scalar mul.Tensor mv nanmedian
    nanmedian.dim native_layer_norm ne.Scalar ne.Tensor neg new_empty new_full new_ones new_zeros
    nonzero one_hot ones ones_like permute pow.Scalar pow.Tensor_Scalar pow.Tensor_Tensor prelu prod
    prod.dim_int rad2deg reciprocal relu remainder.Scalar remainder.Scalar_Tensor remainder.Tensor
    repeat repeat_interleave.self_int roll round round.decimals rsqrt scalar_tensor
    scaled_dot_product_attention scatter.reduce scatter.src scatter.value scatter.value_reduce
    scatter_add scatter_reduce.two searchsorted.Tensor select.int select_scatter selu sgn sigmoid
    sign signbit silu silu_backward sin sinc sinh slice.Tensor slice_scatter softmax.int softplus
    sort sort.stable split.Tensor split_with_sizes sqrt squeeze squeeze.dim stack std.correction
    std_mean.correction sub.Tensor sum sum.dim_IntList sym_size.int t take tan tanh topk
    transpose.int tril triu trunc unbind.int unfold unique_consecutive unique_dim
    unsafe_split.Tensor unsqueeze var.correction var_mean.correction view where.Scalar
    where.ScalarOther where.ScalarSelf where.self xlogy.Tensor zeros zeros_like
    """.split()
)


def aten_ops(program: ExportedProgram) -> set[str]:
    """Return the ops of torch's that `program` calls, named as in `add.Tensor` or `relu`."""
    modules = [each for each in program.graph_module.modules() if isinstance(each, GraphModule)]
    targets = {node.target for module in modules for node in module.graph.nodes}
    return {
        str(target).removeprefix("aten.").removesuffix(".default")
        for target in targets
        if getattr(target, "namespace", None) in ("aten", "prims")
    }


def untested_ops(program: ExportedProgram) -> list[str]:
    """Return the ops of a decomposed program that the op test does not cover."""
    return sorted(aten_ops(program) - TESTED_OPS)
