"""Tiny random encoders of several architectures, saved as transformers saves a real one."""

import string

import pytest

SPECIAL = ["[CLS]", "[PAD]", "[SEP]", "[UNK]"]
PIECES = [*string.ascii_lowercase, *string.digits]
VOCABULARY = [*SPECIAL, *PIECES, *(f"##{piece}" for piece in PIECES), "key", "[", "]"]


DECODER = {"num_key_value_heads": 2, "head_dim": 16}
ARCHITECTURES = {
    "deberta-v2": {
        "relative_attention": True,
        "position_buckets": 16,
        "pos_att_type": ["p2c", "c2p"],
        "share_att_key": True,
        "pooler_hidden_size": 32,
    },
    "modernbert": {f"{name}_token_id": 0 for name in ("bos", "eos", "cls", "sep")},
    "llama": DECODER,
    "qwen3": DECODER,
    "gemma3_text": DECODER,
}


def save_encoder(folder, kind="bert", seed=0, labels=None, *, mask=False, masked_head=False):
    """With `labels`, a cross-encoder with so many outputs. With `mask`, it has a token for that."""
    import torch
    import transformers
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

    ids = {token: number for number, token in enumerate(VOCABULARY + ["[MASK]"] * mask)}
    tokenizer = Tokenizer(models.WordPiece(ids, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    pair = "[CLS] $A [SEP] $B:1 [SEP]:1" if kind == "bert" else "[CLS] $A [SEP] [SEP] $B [SEP]"
    tokenizer.post_processor = processors.TemplateProcessing(
        "[CLS] $A [SEP]", pair, [("[CLS]", 0), ("[SEP]", 2)]
    )
    tokenizer.add_special_tokens(SPECIAL)
    wrapped = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="[PAD]")
    if mask:
        wrapped.add_special_tokens({"mask_token": "[MASK]"})
    wrapped.save_pretrained(folder)
    config = transformers.AutoConfig.for_model(
        kind,
        vocab_size=len(ids),
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        max_position_embeddings=50,
        pad_token_id=1,
        initializer_range=0.15,
        **{"hidden_dim" if kind == "distilbert" else "intermediate_size": 32},
        **ARCHITECTURES.get(kind, {}),
        **({"num_labels": labels} if labels else {}),
    )
    torch.manual_seed(seed)
    auto = transformers.AutoModelForSequenceClassification if labels else transformers.AutoModel
    auto = transformers.AutoModelForMaskedLM if masked_head else auto
    auto.from_config(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture
def make_encoder():
    return save_encoder


@pytest.fixture(scope="session")
def bert(tmp_path_factory):
    return save_encoder(tmp_path_factory.mktemp("bert"))


@pytest.fixture(scope="session")
def llama(tmp_path_factory):
    return save_encoder(tmp_path_factory.mktemp("llama"), "llama")


@pytest.fixture(scope="session")
def scorer(tmp_path_factory):
    return save_encoder(tmp_path_factory.mktemp("scorer"), labels=3)


@pytest.fixture(scope="session", params=["bert", "roberta", "mpnet", "distilbert"])
def encoder(request, tmp_path_factory):
    return save_encoder(tmp_path_factory.mktemp(request.param), request.param)


@pytest.fixture
def literal():
    """Mean-pooled vectors by transformers alone, one text or pair at a time."""

    def vectors(folder, inputs, **changes):
        import torch
        import transformers

        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        model = transformers.AutoModel.from_pretrained(folder, **changes).eval()
        segments = model.config.model_type == "bert"
        with torch.no_grad():
            encoded = [
                tokenizer(*texts, return_tensors="pt", return_token_type_ids=segments)
                for texts in inputs
            ]
            return torch.stack([model(**e).last_hidden_state[0].mean(0) for e in encoded]).numpy()

    return vectors
