"""The one-layer model and its training routines, run on the solutions."""

from types import SimpleNamespace

import numpy as np
import pytest

from grader.course.routines import datasets, graded_training, model
from grader.course.routines.head_sweep import GRADED_HEAD_COUNTS, replay_sweep, run_short_sweep
from grader.course.routines.mla import GRADED_RANKS, N_HEADS, train_each_rank
from grader.course.routines.return_values import InvalidReturnValueError
from grader.course.routines.training import Adam
from solutions import attention, head_sweep, mla

STEPS_PER_MODEL = graded_training.CONFIG.n_steps
VALIDATION_SYMBOLS = np.random.RandomState(5).randint(
    datasets.N_SYMBOLS, size=(128, graded_training.COPY_LENGTH)
)


def build_student(**overrides):
    """Build a `student` namespace from the solutions and `overrides`. It records its steps."""
    student = SimpleNamespace(steps=[])
    student.step = lambda: student.steps.append(None)
    for module in (attention, head_sweep, mla):
        functions = {name: overrides.get(name, value) for name, value in vars(module).items()}
        setattr(student, module.__name__.split(".")[-1], SimpleNamespace(**functions))
    return student


DATASETS = {
    "copy": datasets.create_copy_dataset(build_student(), 3),
    "fetch": datasets.create_fetch_dataset(7),
    "text": datasets.create_text_dataset(np.arange(50) % 7, 7, 5),
}


@pytest.mark.parametrize("dataset_name", DATASETS)
@pytest.mark.parametrize(
    "architecture", [{}, {"rank": 3}, {"has_attention": False}], ids=["mha", "mla", "none"]
)
def test_gradients_agree_with_finite_differences(dataset_name, architecture):
    student, rng = build_student(), np.random.RandomState(0)
    initial_weights = model.initialize_weights(
        model.get_weight_shapes(DATASETS[dataset_name], **architecture), rng
    )
    weights = {name: w.astype(float) for name, w in initial_weights.items()}
    batch = DATASETS[dataset_name].sample_batch(rng, 3)
    gradients = model.ForwardPass(student, weights, 4, batch).compute_gradients()
    assert gradients.keys() == weights.keys()
    for name, w in weights.items():
        perturbation = 1e-6 * rng.normal(size=w.shape)
        forward_pass_plus, forward_pass_minus = (
            model.ForwardPass(student, weights | {name: w + delta}, 4, batch)
            for delta in (perturbation, -perturbation)
        )
        loss_change = (forward_pass_plus.compute_loss() - forward_pass_minus.compute_loss()) / 2
        assert (gradients[name] * perturbation).sum() == pytest.approx(
            loss_change, rel=1e-5, abs=1e-14
        )


def test_adam_matches_the_reference_update():
    optimizer = Adam({"w": np.zeros((1, 2))}, learning_rate=0.1)
    w = mean = mean_square = np.zeros((1, 2))
    for step, gradient in enumerate(np.random.RandomState(0).normal(size=(5, 1, 2)), 1):
        optimizer.apply_gradients({"w": gradient})
        mean, mean_square = 0.9 * mean + 0.1 * gradient, 0.99 * mean_square + 0.01 * gradient**2
        w = w - 0.1 * mean / (1 - 0.9**step) / (np.sqrt(mean_square / (1 - 0.99**step)) + 1e-8)
    np.testing.assert_allclose(optimizer.weights["w"], w)


def test_fetch_targets_are_the_four_preceding_symbols():
    inputs, targets = datasets.create_fetch_dataset(6).sample_batch(np.random.RandomState(0), 1)
    a, b, c, d, e, _ = inputs[0]
    assert targets.tolist() == [[[d, c, b, a], [e, d, c, b]]]


@pytest.mark.parametrize("seed", range(5))
def test_the_graded_runs_have_wide_margins_with_any_seed(seed, monkeypatch):
    monkeypatch.setattr(graded_training, "SEED", seed)
    student = build_student()
    for weights, n_heads in zip(run_short_sweep(student), GRADED_HEAD_COUNTS, strict=True):
        assert (
            graded_training.compute_validation_loss(student, weights, n_heads, VALIDATION_SYMBOLS)
            < 0.05
        )
    models = train_each_rank(student)
    assert tuple(map(graded_training.get_rank, models)) == GRADED_RANKS
    mha_loss, rank_1_loss, rank_15_loss = (
        graded_training.compute_validation_loss(student, weights, N_HEADS, VALIDATION_SYMBOLS)
        for weights in models
    )
    assert mha_loss < 0.05 and rank_15_loss < 0.25 and rank_1_loss > 4
    assert len(student.steps) == (len(GRADED_HEAD_COUNTS) + len(GRADED_RANKS)) * STEPS_PER_MODEL


def test_training_accepts_lists_and_float64_results():
    def wrap_with_list_results(function):
        def call_and_convert(*arguments, **kwargs):
            result = function(*arguments, **kwargs)
            return (
                [array.tolist() for array in result]
                if isinstance(result, tuple)
                else result.tolist()
            )

        return call_and_convert

    names = ["softmax", "causal_mask", "scaled_dot_product_attention", "split_heads"]
    names += ["combine_heads", "copy_batch", "attention_backward", "compress"]
    solution_functions = vars(attention) | vars(head_sweep) | vars(mla)
    student = build_student(
        **{name: wrap_with_list_results(solution_functions[name]) for name in names}
    )
    np.testing.assert_allclose(
        train_each_rank(student)[-1]["w_down"],
        train_each_rank(build_student())[-1]["w_down"],
        atol=1e-2,
    )


def test_repeated_train_call_takes_no_extra_steps():
    def run_repeating_sweep(train, head_counts, seeds):
        train(n_heads=head_counts[0], seed=seeds[0])
        return head_sweep.sweep(train, np.array(head_counts), np.array(seeds))

    student = build_student(sweep=run_repeating_sweep)
    run_short_sweep(student)
    assert len(student.steps) == len(GRADED_HEAD_COUNTS) * STEPS_PER_MODEL


@pytest.mark.parametrize(
    "name, faulty_function",
    [
        ("sweep", lambda train, head_counts, seeds: np.zeros((2, 1, 3))),
        ("sweep", lambda train, head_counts, seeds: train(seeds[0], head_counts[0])),
        ("split_heads", lambda x, n_heads: x),
        ("cross_entropy_bits", lambda logits, targets: None),
        ("attention_backward", lambda *arguments: arguments[:2]),
        ("copy_batch", lambda symbols, separator: [np.tile(symbols, 2) + 99] * 2),
    ],
)
def test_invalid_return_value_error_names_the_function(name, faulty_function):
    with pytest.raises(InvalidReturnValueError, match=f"^{name} "):
        run_short_sweep(build_student(**{name: faulty_function}))


def test_wrong_callback_call_uses_the_contract_name():
    student = build_student(sweep=lambda train, head_counts, seeds: train(head_counts[0]))
    with pytest.raises(TypeError, match=r"^train\(\) missing"):
        run_short_sweep(student)
    with pytest.raises(TypeError, match=r"^train\(\) missing"):
        replay_sweep(student, np.zeros((1, 1, 1)), [1], [0])


def test_validation_rejects_malformed_weights():
    student = build_student()
    valid_weights = train_each_rank(student)[-1]
    for invalid_weights in [
        None,
        {},
        valid_weights | {"w_k": valid_weights["w_q"]},
        valid_weights | {"w_down": valid_weights["w_down"][:, :1]},
        valid_weights | {"w_down": [1.0]},
        valid_weights | {"w_o": valid_weights["w_o"] * np.nan},
        {name: valid_weights[name] for name in ("embedding", "w_out")},
    ]:
        with pytest.raises(ValueError, match=r"^weights |shapes of weights differ"):
            graded_training.compute_validation_loss(student, invalid_weights, 4, VALIDATION_SYMBOLS)
