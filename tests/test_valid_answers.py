"""Where several answers are right, another right one passes and a wrong one fails."""

import pytest
import torch

aten = torch.ops.aten


@pytest.fixture
def tell_apart(tell_apart):
    def check(*call):
        assert {verdict.cause for verdict in tell_apart(*call)} == {"invalid_answer"}

    return check


def changed(tensor, index, value):
    copy = tensor.clone()
    copy[index] = value
    return copy


@pytest.mark.parametrize(
    ("op", "options", "last", "outside"),
    [
        (aten.max_pool2d_with_indices.default, ([2, 2],), 7, 2),
        (aten.max_pool2d_with_indices.default, ([2, 2], [1], [0], [2]), 14, 7),
        (aten.adaptive_max_pool2d.default, ([2, 2],), 14, 3),
        (aten.fractional_max_pool2d.default, ([2, 2], [2, 2], torch.zeros(1, 1, 2)), 7, 12),
    ],
)
def test_pooling_takes_any_maximum_of_its_window(tell_apart, op, options, last, outside):
    x = torch.ones(1, 1, 6, 6)
    x[0, 0, 0, 0] = 0
    values, indices = op(x, *options)
    answers = [(values, changed(indices, (0, 0, 0, 0), i)) for i in (last, outside, 0, 36)]
    tell_apart(op, (x, *options), *answers)


def test_unsorted_topk_has_any_order(tell_apart):
    x = torch.randn(4, 50)
    values, indices = x.topk(5, sorted=False)
    tell_apart(
        aten.topk.default,
        (x, 5, -1, True, False),
        (values.flip(1), indices.flip(1)),
        (values.flip(1), indices),
        (values, indices.flip(1)),
        tuple(part[:, 1:] for part in x.topk(6)),
    )


def test_mode_is_any_most_frequent_value(tell_apart):
    x = torch.tensor([[1.0, 2, 2, 3, 3]])
    claims = [(3.0, 3), (1.0, 0), (3.0, 2)]
    answers = [(torch.tensor([value]), torch.tensor([index])) for value, index in claims]
    tell_apart(aten.mode.default, (x,), *answers)


TWICE, SOURCE = torch.tensor([1, 1, 2]), torch.tensor([5.0, 6, 7])


@pytest.mark.parametrize(
    ("op", "args"),
    [
        (aten.scatter.src, (0, TWICE, SOURCE)),
        (aten.index_put.default, ([TWICE], SOURCE)),
        (aten.index_copy.default, (0, TWICE, SOURCE)),
        (aten.put.default, (TWICE, SOURCE)),
    ],
)
def test_any_write_to_an_element_may_land_last(tell_apart, op, args):
    answers = [torch.tensor([0.0, value, 7]) for value in (5, 0, 7, 11)]
    tell_apart(op, (torch.zeros(3), *args), *answers)


def test_a_cast_out_of_range_may_saturate(judge):
    def cast(*claimed):
        x, result = torch.tensor([300.0, -1e9, 5.5]), torch.tensor(claimed, dtype=torch.int8)
        return judge.check(aten._to_copy.default, (x,), {"dtype": torch.int8}, result).status

    assert (cast(127, -128, 5), cast(127, -128, 6)) == ("pass", "fail")


def test_singular_vectors_have_any_sign(judge, tell_apart):
    a = torch.randn(3, 40, 20)
    u, s, vh = aten._linalg_svd(a)
    tell_apart(aten._linalg_svd.default, (a,), (-u, s, -vh), (-u, s, vh), (2 * u, s, vh / 2))
    assert judge.check(aten._linalg_svd.default, (a,), {}, (u, s * 1.0001, vh)).status == "fail"


def test_a_repeated_eigenvalue_has_any_orthonormal_basis(tell_apart):
    basis = torch.linalg.qr(torch.randn(8, 8)).Q
    args, values = (2 * torch.eye(8),), torch.full((8,), 2.0)
    tell_apart(aten._linalg_eigh.default, args, (values, basis), (values, basis.triu()))


def test_eigenvalues_have_any_order(tell_apart):
    a = torch.randn(12, 12)
    values, vectors = torch.linalg.eig(a)
    reversed_pairs = values.flip(0), vectors.flip(1) * 1j
    one_pair = values[:1].expand(12), vectors[:, :1].expand(12, 12)
    tell_apart(aten.linalg_eig.default, (a,), reversed_pairs, (values.flip(0), vectors), one_pair)
    tell_apart(aten._linalg_eigvals.default, (a,), values.flip(0), values * 1.01)


def test_eigenvectors_may_suffer_from_balancing(tell_apart):
    a = torch.randn(30, 30) * torch.logspace(-6, 6, 30)
    values, vectors = torch.linalg.eig(a)
    tell_apart(aten.linalg_eig.default, (a,), (values, -vectors), (values, 2 * vectors))


def test_qr_has_any_signs(tell_apart):
    a = torch.randn(30, 10)
    q, r = torch.linalg.qr(a)
    tell_apart(aten.linalg_qr.default, (a,), (-q, -r), (-q, r), (q.flip(1), r.flip(0)))
    packed, tau = torch.geqrf(a)
    tell_apart(aten.geqrf.default, (a,), (packed, tau), (packed, tau * 1.01))


def test_lu_takes_any_largest_pivot(tell_apart):
    def factors(lu, first_pivot):
        pivots = torch.tensor([first_pivot, 2], dtype=torch.int32)
        return torch.tensor(lu), pivots, torch.tensor(0, dtype=torch.int32)

    a, swapped = torch.tensor([[1.0, 2], [-1, 4]]), [[-1.0, 4], [-1, 6]]
    answers = [factors(swapped, pivot) for pivot in (2, 1, 9)]
    tell_apart(aten.linalg_lu_factor_ex.default, (a,), *answers)


def test_an_infinite_factor_does_not_excuse_itself(tell_apart):
    # With a second row, the product would hold NaN.
    a = torch.tensor([[4.0, 2]])
    p, lower, upper = torch.linalg.lu(a)
    overflowed = changed(upper, (0, 1), torch.inf)
    tell_apart(aten.linalg_lu.default, (a,), (p, lower, upper), (p, lower, overflowed))


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex64])
@pytest.mark.parametrize("hermitian", [False, True])
def test_ldl_must_multiply_to_its_input(judge, dtype, hermitian):
    a = torch.randn(16, 16, dtype=dtype).fill_diagonal_(0)
    op, options = aten.linalg_ldl_factor_ex.default, {"hermitian": hermitian}
    ld, pivots, info = op(a, **options)
    assert (pivots < 0).any()
    assert judge.check(op, (a,), options, (ld, pivots, info)).status == "pass"
    for wrong in (changed(ld, (9, 2), 5), pivots, info), (ld, pivots.abs(), info):
        assert judge.check(op, (a,), options, wrong).cause == "invalid_answer"


def test_least_squares_without_full_rank_has_many_solutions(tell_apart):
    args = torch.ones(3, 2), torch.tensor([[1.0], [2], [3]])
    answers = [(torch.tensor([[x], [0]]), None, None, None) for x in (2.0, 2.1, torch.inf)]
    tell_apart(aten.linalg_lstsq.default, args, *answers)
