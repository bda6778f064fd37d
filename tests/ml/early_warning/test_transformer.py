import dataclasses

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lms_fer_ml.early_warning.inputs import Vocabulary
from lms_fer_ml.early_warning.networks import text_embeddings
from lms_fer_ml.early_warning.networks.transformer import AgentStateTransformer, TransformerConfig
from lms_fer_ml.errors import InputError
from lms_fer_ml.experiments.agent_state import simulator

GROUPS = [time_step.group for time_step in simulator.simulate_scenarios(12, seed=0)]
VOCABULARY = Vocabulary.from_groups(GROUPS)
EMBEDDING_NAMES = ("positional", "categorical", "grid", "contextual")


def build_network(**options):
    torch.manual_seed(0)
    sentence_embeddings = torch.randn(len(VOCABULARY.sentences), 8)
    return AgentStateTransformer(TransformerConfig(**options), sentence_embeddings).eval()


@torch.no_grad()
def compute_logits(model, *groups):
    """Run `groups` as one batch, and return the logits of `groups[0]`."""
    inputs = {
        name: torch.from_numpy(array) for name, array in VOCABULARY.encode_groups(groups).items()
    }
    return model(**inputs)[0, : len(groups[0])].numpy()


def is_close(actual, expected):
    return np.allclose(actual, expected, atol=1e-5)


@given(st.sampled_from(GROUPS), st.integers(1, 9), st.sampled_from(GROUPS))
def test_logits_are_invariant_to_padding(group, member_count, larger_group):
    model = build_network()
    subgroup = group.select_members(np.arange(member_count))
    assert is_close(compute_logits(model, subgroup, larger_group), compute_logits(model, subgroup))


@pytest.mark.parametrize("embedding", EMBEDDING_NAMES)
def test_network_with_one_embedding_depends_only_on_its_input(embedding):
    model = build_network(**{name: name == embedding for name in EMBEDDING_NAMES})
    group = GROUPS[0]
    permutation = np.arange(len(group))[::-1]
    original_logits = compute_logits(model, group)

    logits = compute_logits(model, group.select_members(permutation))[permutation]
    assert is_close(logits, original_logits) != (embedding == "positional")

    modified_group = dataclasses.replace(group, coordinates=group.coordinates[permutation])
    logits = compute_logits(model, modified_group)
    assert is_close(logits, original_logits) != (embedding == "grid")

    modified_group = dataclasses.replace(group, attributes=group.attributes[permutation])
    logits = compute_logits(model, modified_group)
    assert is_close(logits, original_logits) != (embedding in ("categorical", "contextual"))


def test_member_logits_change_when_other_members_are_removed():
    model = build_network()
    subgroup = GROUPS[0].select_members(np.arange(3))
    assert not is_close(compute_logits(model, subgroup), compute_logits(model, GROUPS[0])[:3])


def test_unknown_attribute_combination_is_embedded_as_zero():
    group = GROUPS[0]
    unknown_group = dataclasses.replace(group, attributes=np.full((len(group), 1), "asleep"))
    expected_logits = compute_logits(build_network(categorical=False, contextual=False), group)
    assert is_close(compute_logits(build_network(), unknown_group), expected_logits)


def test_embed_sentences_rejects_directory_without_model(tmp_path):
    with pytest.raises(InputError, match="BERT could not be loaded"):
        text_embeddings.embed_sentences(["listening."], str(tmp_path))
