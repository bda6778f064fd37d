"""Contextual embeddings: each attribute combination is encoded as a sentence by frozen BERT."""

from collections.abc import Sequence

import torch
from torch import Tensor

from lms_fer_ml.errors import InputError

DEFAULT_BERT_MODEL = "google-bert/bert-base-uncased"


def embed_sentences(sentences: Sequence[str], bert_model: str) -> Tensor:
    """Embed `sentences` as centered unit vectors. `bert_model` is a hub name or a directory."""
    from transformers import AutoModel, AutoTokenizer, logging  # optional `bert` dependency

    logging.set_verbosity_error()  # suppresses the warning about unused pretraining heads
    try:
        tokenizer = AutoTokenizer.from_pretrained(bert_model)
        tokens = tokenizer(list(sentences), padding=True, return_tensors="pt")
        model = AutoModel.from_pretrained(bert_model).eval()
    except (OSError, ValueError) as error:
        raise InputError(f"BERT could not be loaded from {bert_model}: {error}") from error
    with torch.no_grad():
        attention_mask = tokens["attention_mask"][..., None]
        token_embeddings = model(**tokens).last_hidden_state * attention_mask
        embeddings = token_embeddings.sum(dim=1) / attention_mask.sum(dim=1)
    # The sentences are nearly identical, so their common mean would dominate each embedding.
    return torch.nn.functional.normalize(embeddings - embeddings.mean(dim=0), dim=1)
