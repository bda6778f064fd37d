import pytest

from lms_fer_ml.experiments.agent_state import experiment, simulator
from lms_fer_ml.training.trainer import Hyperparameters

TIME_STEPS = simulator.simulate_scenarios(12, seed=0)


@pytest.fixture(scope="module")
def experiment_metrics(bert_directory):
    config = experiment.ExperimentConfig(
        scenario_count=45,
        layer_counts=[1],
        hyperparameters=Hyperparameters(epochs=2, batch_size=200, learning_rate=0.01),
        bert_model=bert_directory,
    )
    return experiment.run_experiment(config)


def test_folds_test_each_time_step_exactly_once():
    folds = experiment.split_folds(TIME_STEPS)
    indices = [index for _, test_indices in folds for index in test_indices]
    assert sorted(indices) == list(range(len(TIME_STEPS)))


def test_fold_has_disjoint_training_and_test_scenarios():
    for training_indices, test_indices in experiment.split_folds(TIME_STEPS):
        training_scenario_ids = {TIME_STEPS[index].scenario_id for index in training_indices}
        test_scenario_ids = {TIME_STEPS[index].scenario_id for index in test_indices}
        assert training_scenario_ids.isdisjoint(test_scenario_ids)


@pytest.mark.slow
def test_experiment_reports_every_ablation_and_baseline(experiment_metrics):
    expected_names = {"PCMC-1", "CMC-1", "PMC-1", "PCC-1", "PCM-1", "CNN", "MLP"}
    assert set(experiment_metrics["shuffled"]) == expected_names


@pytest.mark.slow
def test_transformer_accuracy_is_between_majority_class_and_bayes_optimum(experiment_metrics):
    accuracy = experiment_metrics["shuffled"]["CMC-1"]
    assert accuracy > experiment_metrics["majority_class"] + 0.1
    assert accuracy < experiment_metrics["best_possible"]


@pytest.mark.slow
def test_sorting_by_state_inflates_accuracy_only_with_positional_embedding(experiment_metrics):
    sorted_accuracies = experiment_metrics["listed_by_state"]
    shuffled_accuracies = experiment_metrics["shuffled"]
    assert sorted_accuracies["PCMC-1"] > shuffled_accuracies["PCMC-1"] + 0.05
    assert sorted_accuracies["CMC-1"] == pytest.approx(shuffled_accuracies["CMC-1"], abs=0.03)
