"""The hard values on which the op test runs, and the names that its expressions may use."""

import math

import torch
import torch.nn.functional as F

_TINY = [1e-30, 1e-10, 3e-8, 1e-5]
_ORDINARY = [0.1, 0.5, 0.999, 1.0, 1.5, 2.0, 2.5, 3.0, 7.0, 8.0, 10.0, 17.0, 30.0]
_HUGE = [80.0, 200.0, 1000.0, 2.0**24 + 2, 3e9, 1e30]
_INTEGERS = [1, 2, 3, 5, 7, 64, 2**31 - 1, 2**31, 3 * 10**9, 2**32 + 1, 1_700_000_000_000]
_INTEGERS += [1_701_000_000_000, 2**53, 2**53 + 1, 2**62 + 3, 2**63 - 1]


def _with_negatives(numbers, dtype):
    positive = torch.tensor([0, *numbers], dtype=dtype)
    return torch.cat([positive, -positive])


def hard_values(dtype):
    if not dtype.is_floating_point:
        return _with_negatives(_INTEGERS, dtype)
    beyond_float32 = [1e-300, 1 + 1e-12, 1e300] if dtype == torch.float64 else []
    numbers = _with_negatives([*_TINY, *_ORDINARY, *_HUGE, *beyond_float32, math.inf], dtype)
    return torch.cat([numbers, torch.tensor([math.nan], dtype=dtype)])


def pairs(dtype):
    """`a` and `b` hold every pair of hard values. The other vectors leave out some kinds."""
    a, b = torch.cartesian_prod(hard_values(dtype), hard_values(dtype)).T.contiguous()
    return {
        "a": a,
        "b": b,
        "nonzero": torch.where(b == 0, 3, b),
        "finite": torch.where(a.abs() < 1e10, a, 4),
        "mild": torch.where(a.abs() <= 30, a, 4),
    }


def matrices(dtype, rows, kind):
    """`x` and `y` hold values of one `kind`. Floats that are added up share a sign or are exact."""
    generator = torch.Generator().manual_seed(rows)

    def draw(pool, *shape):
        return pool[torch.randint(len(pool), shape, generator=generator)]

    hard = hard_values(dtype)
    few = torch.arange(-3, 4).to(dtype)
    pool = {
        "ties": few,
        "tiny": few * 2.0**-40 if dtype.is_floating_point else few + 2**53,
        "large": few * 64 if dtype.is_floating_point else few.abs() * 10**9 + 1_700_000_000_000,
        "negative": -hard[hard.abs() < 1e10].abs() if dtype.is_floating_point else hard,
        "infinite": torch.cat([few, few, hard[~hard.isfinite()]]),
    }[kind]
    x, y = draw(pool, rows, 6), draw(pool, rows, 6)
    x[:1] = 0
    index = draw(torch.arange(max(rows // 2, 1)), rows)
    return {
        "x": x,
        "y": y,
        "cube": x.view(rows, 2, 3).clone(),
        "tidy": torch.where(x.isnan(), 1, x),
        "small": draw(few, rows, 6),
        "index": index,
        "order": torch.randperm(rows, generator=generator),
        "columns": draw(torch.arange(6), rows, 6),
        "weight": (torch.arange(24).view(4, 6).sin() * 2 + 0.1).to(dtype),
    }


def assigned(x, key, value):
    x = x.clone()
    x[key] = value
    return x


def distances(a, b, p=2):
    """torch's default loses digits near 0, by way of a matrix product."""
    return torch.cdist(a, b, float(p), compute_mode="donot_use_mm_for_euclid_dist")


def attend(x, mask, **options):
    heads = x.view(-1, 2, 3).transpose(0, 1)[None]
    return F.scaled_dot_product_attention(heads, heads.flip(-1), heads, mask, **options)


def layer_norm_gradient(x, weight):
    _, mean, factor = torch.native_layer_norm(x, [6], weight, None, 1e-5)
    wanted = [True, False, False]
    backward = torch.ops.aten.native_layer_norm_backward
    return backward(x.flip(1), x, [6], mean, factor, weight, None, wanted)[0]


def cell(weight, gates):
    """The parameters of a recurrent cell from 3 inputs to 1 state."""
    return [weight[:gates, :3] / 4, weight[:gates, 3:4], weight[:gates, 4], weight[:gates, 5]]


def recurrent(x, weight, gates):
    """A GRU or an LSTM of two steps within each row."""
    steps, state = x.view(-1, 2, 3), x[None, :, :1]
    options = (cell(weight, gates), True, 1, 0.0, False, False, True)
    return (
        torch.gru(steps, state, *options)
        if gates == 3
        else torch.lstm(steps, [state, state], *options)
    )


def bag_sums(table, index, weights):
    offsets = index.sort()[0] - index.min()
    return F.embedding_bag(index % 4, table, offsets, mode="sum", per_sample_weights=weights)


def self_attention(x, weight):
    """What `nn.MultiheadAttention` runs, with a mask of padding, over sets of 3 rows."""
    sets, square = x.view(-1, 3, 2).transpose(0, 1), weight[:2, :2]
    is_padding = (x[:, :3] > 0) & (torch.arange(3) > 0)
    layer = (2, 2, weight.T[:, :2], weight[0], None, None, False, 0.0, square, None, False)
    return F.multi_head_attention_forward(sets, sets, sets, *layer, is_padding)


def asserting(x):
    torch._assert_async((x != 12345).all(), "no test has this value")
    return x + 1


def namespace(tensors):
    """What an expression is evaluated in."""
    helpers = (
        assigned,
        distances,
        attend,
        cell,
        recurrent,
        bag_sums,
        self_attention,
        asserting,
        layer_norm_gradient,
    )
    names = {"torch": torch, "F": F, "aten": torch.ops.aten, **tensors}
    if "index" in tensors:
        names["spread"] = tensors["index"][:, None].expand(-1, 6)
    return names | {helper.__name__: helper for helper in helpers}
