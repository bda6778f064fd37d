import re

import pytest

from lms_fer_ml.experiments.agent_state import simulator


@pytest.fixture(scope="session")
def bert_directory(tmp_path_factory):
    """Return the path of a small, randomly initialized BERT with the simulator's vocabulary."""
    import torch
    from transformers import BertConfig, BertModel

    directory = tmp_path_factory.mktemp("bert")
    attribute_text = " ".join(
        [*simulator.PREPARATION_EFFECTS, *simulator.ACTIVITY_EFFECTS, *simulator.DEVICE_EFFECTS]
    )
    words = sorted(set(re.findall(r"\w+", attribute_text)))
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
    (directory / "vocab.txt").write_text("\n".join(tokens))
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=len(tokens),
        num_hidden_layers=1,
        hidden_size=16,
        intermediate_size=16,
        num_attention_heads=1,
    )
    BertModel(config).save_pretrained(directory)
    return str(directory)
