"""Simplifies a translated graph, using only the steps of onnxscript's that keep every answer.

Its default optimiser is not used, because:
- it drops an added constant of up to 1e-8, and a factor within 1e-5 of 1;
- it merges `Min` and `Max` into a `Clip`, which turns an infinity into the largest finite number;
- it turns two slices of an odd length into a `Split` that cuts at another place;
- it turns `Flatten` into a `Reshape` that fails on a tensor with no rows;
- it folds constants with ONNX's reference code, some of which is naive: softplus(-20) is 0 there.
"""

import onnx_ir as ir
import onnxscript.optimizer
from onnx_ir.passes import common as passes
from onnxscript.rewriter import RewritePass
from onnxscript.rewriter.rules import common as rules

_RULES = [
    rules.collapse_slice_rule,
    rules.collapse_slice2_rule,
    rules.no_op_transpose_rule,
    rules.transpose_transpose_rule,
    rules.unsqueeze_unsqueeze_rule,
    rules.reshape_reshape_rule,
    rules.squeeze_reshape_1d_rule,
    # These two change only the rounding: the weights are scaled in place of the result.
    rules.fuse_batchnorm_into_gemm_rule,
    rules.fuse_batchnorm_into_conv_rule,
]

# The reference code of these is one call to NumPy, or only moves values about.
_FOLDED = set(
    """
    Abs Add And Cast CastLike Ceil Concat Cos Div Equal Exp Expand Flatten Floor Gather Gemm Greater
    GreaterOrEqual Identity IsInf IsNaN Less LessOrEqual Log MatMul Max Min Mod Mul Neg Not Or Pow
    Range Reciprocal ReduceMean ReduceSum Relu Reshape Shape Sigmoid Sin Size Slice Softmax Sqrt
    Squeeze Sub Tanh Tile Transpose Trilu Unsqueeze Where Xor
    """.split()
)


def _should_fold(node: ir.Node) -> bool | None:
    """Return False for an op that must not be folded, and None to leave it to the size limits."""
    return None if node.op_type in _FOLDED else False


def optimise(model: ir.Model) -> None:
    """Inline functions, fold constants, infer shapes, and remove nodes that do nothing."""
    passes.InlinePass()(model)
    passes.RemoveUnusedNodesPass()(model)
    _fold_constants(model)
    if RewritePass(_RULES)(model).modified:
        _fold_constants(model)
    passes.RemoveUnusedFunctionsPass()(model)
    passes.LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0)(model)
    passes.LiftSubgraphInitializersToMainGraphPass()(model)
    passes.DeduplicateInitializersPass()(model)
    passes.CommonSubexpressionEliminationPass()(model)
    passes.OutputFixPass()(model)


def _fold_constants(model: ir.Model) -> None:
    onnxscript.optimizer.fold_constants(model, onnx_shape_inference=True, should_fold=_should_fold)
    passes.RemoveUnusedNodesPass()(model)
