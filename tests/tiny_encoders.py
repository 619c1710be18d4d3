"""Pretrained encoders' architectures with tiny random weights, which need no network."""

import numpy as np
import torch
import transformers

from segtrain.acoustic.pretrained.encoder import Encoder
from segtrain.acoustic.pretrained.files import locate
from segtrain.acoustic.pretrained.spool import spooled
from segtrain.base.progress import Progress
from tests.helpers import RATE, write

WIDTH = 24
CPU = torch.device("cpu")
FAMILY = {
    "wav2vec2": (transformers.Wav2Vec2ForCTC, {}),
    "xls-r": (transformers.Wav2Vec2Model, {"do_stable_layer_norm": True, "feat_extract_norm": "layer"}),
    "hubert": (transformers.HubertModel, {}),
    "wavlm": (transformers.WavLMModel, {}),
}
KINDS = ["whisper", *FAMILY]


def tiny(kind, seed=0):
    """Of six layers. The Whisper takes at most 4 s."""
    torch.manual_seed(seed)
    if kind == "whisper":
        sizes = {"d_model": WIDTH, "encoder_ffn_dim": 32, "decoder_ffn_dim": 8, "max_source_positions": 200}
        counts = {"encoder_layers": 6, "decoder_layers": 1, "encoder_attention_heads": 2, "decoder_attention_heads": 2}
        config = transformers.WhisperConfig(**sizes, **counts, init_std=0.1)
        return transformers.WhisperForConditionalGeneration(config).eval()
    model_class, changes = FAMILY[kind]
    sizes = {"hidden_size": WIDTH, "intermediate_size": 32, "conv_dim": [8] * 7, "num_conv_pos_embeddings": 16}
    counts = {"num_hidden_layers": 6, "num_attention_heads": 2, "num_conv_pos_embedding_groups": 2}
    return model_class(model_class.config_class(**sizes, **counts, **changes, initializer_range=0.1)).eval()


def save_all(root):
    for kind in KINDS:
        tiny(kind).save_pretrained(root / kind, max_shard_size="50KB" if kind == "hubert" else "1GB")
    tiny("whisper", seed=1).save_pretrained(root / "other")


def save_processor(folder, **settings):
    """As transformers 5 saves a model's processor."""
    tokenizer = transformers.Wav2Vec2CTCTokenizer(str(write(folder / "vocab.json", '{"<pad>": 0, "<unk>": 1}')))
    transformers.Wav2Vec2Processor(transformers.Wav2Vec2FeatureExtractor(**settings), tokenizer).save_pretrained(folder)
    assert not (folder / "preprocessor_config.json").exists()


def save_extractor(folder, **settings):
    transformers.Wav2Vec2FeatureExtractor(**settings).save_pretrained(folder)


def encoder_of(folder, layers=(4,)):
    return Encoder(locate(str(folder), Progress()), layers, CPU, threads=2)


def encoded(encoder, *utterances, layer=4):
    parts = list(encoder.encode(spooled([samples], RATE) for samples in utterances))
    return [
        np.concatenate([part.layers[layer] for part in parts if part.utterance == number]).astype(np.float32)
        for number in range(len(utterances))
    ]
