"""The sparse layers give what PyTorch's dense ones do, gradients included."""

import numpy as np
import pytest
import torch
from torch import nn

from kortspil.train.networks.layers import dense_layers, run_gru, side_by_side
from kortspil.train.networks.sparse import SparseBuffer, SparseRows


def sparse_matrix(rows, columns):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(rows, columns)) * (rng.random((rows, columns)) < 0.2)
    values[:1], values[1:2] = 0, 1
    return torch.tensor(values, dtype=torch.float32)


def with_gradients(outputs, module):
    weights = torch.randn(outputs.shape, generator=torch.Generator().manual_seed(0))
    return outputs, torch.autograd.grad((outputs * weights).sum(), list(module.parameters()))


@pytest.mark.parametrize(
    ("rows", "inputs", "outputs"),
    [(9, 64, 64), (9, 199, 96), (9, 129, 1), (9, 5, 8), (0, 70, 3), (1100, 70, 128)],
)
def test_the_first_layer_is_a_linear_one(rows, inputs, outputs):
    [layer], matrix = dense_layers([inputs, outputs], 1), sparse_matrix(rows, inputs)
    nn.init.normal_(layer.bias)
    expected = with_gradients(nn.functional.linear(matrix, layer.weight, layer.bias), layer)
    torch.testing.assert_close(with_gradients(layer(matrix), layer), expected, atol=1e-4, rtol=1e-4)


def test_a_gradient_reaches_inputs_that_need_one():
    [layer], matrix = dense_layers([70, 3], 1), sparse_matrix(4, 70).requires_grad_()
    layer(matrix).sum().backward()
    torch.testing.assert_close(matrix.grad[0], layer.weight.sum(0))


def test_a_buffer_gives_back_its_rows_also_after_dropping_some():
    [layer], matrix, buffer = dense_layers([70, 3], 1), sparse_matrix(20, 70), SparseBuffer(70)
    for start in (0, 10):
        buffer.write(start, SparseRows.of(matrix[start : start + 10].numpy()))
    kept = np.array([1, 7, 19])
    buffer.write(0, buffer.take(kept))
    buffer.write(3, SparseRows.of(matrix[:5].numpy()))
    assert torch.equal(layer(buffer.take(np.array([2, 0, 7]))), layer(matrix[[19, 1, 4]]))


def test_columns_are_added_to_sparse_rows_as_to_a_tensor():
    [layer], left = dense_layers([75, 3], 1), sparse_matrix(20, 70)
    right = (3 * sparse_matrix(20, 5)).to(torch.int8)
    ours = layer(side_by_side(SparseRows.of(left.numpy()), right))
    assert torch.equal(ours, layer(side_by_side(left, right)))


@pytest.mark.parametrize("given", [lambda each: each, lambda each: SparseRows.of(each.numpy())])
def test_sequences_of_any_lengths_go_through_a_gru_as_each_does_alone(given):
    gru, lengths = nn.GRU(70, 6), [2, 5, 1, 5, 3]
    inputs, memories = sparse_matrix(sum(lengths), 70), torch.randn(sum(lengths), 6)
    begins = torch.cat([torch.arange(length) == 0 for length in lengths])
    alone = zip(inputs.split(lengths), memories.split(lengths), strict=True)
    expected = torch.cat([gru(sequence, states[:1])[0] for sequence, states in alone])
    ours = run_gru(gru, given(inputs), memories, begins)
    torch.testing.assert_close(with_gradients(ours, gru), with_gradients(expected, gru))


@pytest.mark.parametrize("repeats", [None, torch.tensor([3, 0, 1, 5])])
@pytest.mark.parametrize("inputs", [70, 5])
def test_a_shift_and_relu_in_the_same_pass_change_nothing(repeats, inputs):
    [layer], matrix = dense_layers([inputs, 96], 1), sparse_matrix(9, inputs)
    layer.shifts = shifts = nn.Parameter(torch.randn(9 if repeats is None else len(repeats), 96))
    linear = nn.functional.linear(matrix, layer.weight, layer.bias)
    expected = (
        linear + (shifts if repeats is None else shifts.repeat_interleave(repeats, 0))
    ).relu()
    ours = layer.shifted(matrix, shifts, repeats, rectify=True)
    torch.testing.assert_close(with_gradients(ours, layer), with_gradients(expected, layer))


def test_inputs_that_do_not_fit_are_refused_and_not_read():
    [layer] = dense_layers([70, 3], 1)
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        layer(sparse_matrix(4, 99))
    with pytest.raises(ValueError, match="70 inputs, not 99"):
        layer(SparseRows.of(sparse_matrix(4, 99).numpy()))
    with pytest.raises(ValueError, match="as many shifts"):
        layer.shifted(sparse_matrix(4, 70), torch.zeros(2, 3), torch.tensor([4, 1]), rectify=True)
