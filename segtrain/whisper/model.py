"""Runs a Whisper model with transformers: which language it hears, what it writes, and how sure it is of each word."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import safetensors
import torch
import transformers
from torch import Tensor
from transformers.modeling_outputs import BaseModelOutput

from segtrain.acoustic.pretrained.files import FETCH_AGAIN, EncoderFiles
from segtrain.acoustic.pretrained.networks import config_of, quietly
from segtrain.acoustic.pretrained.spec import SAMPLE_RATE
from segtrain.base.arrays import Samples
from segtrain.base.errors import SegtrainError
from segtrain.whisper.writing import Writing

_PROMPT_TOKENS = 4
_TOKENS_A_SECOND = 25  # Scripts that are spelt in bytes need this many. More is a loop.
_SPARE_TOKENS = 10
_GPU_PRECISION = torch.float16  # As Whisper was trained.
_MOST_ON_A_CPU = 8
_MOST_ON_A_GPU = 32
_CPU_BATCH_BYTES = 2**30
_SURE = 0.8
_SPACE = "Ġ"  # In the byte-level vocabulary.


class Heard(NamedTuple):
    """A batch of chunks as the encoder has heard them."""

    states: Tensor
    seconds: list[float]
    languages: list[dict[str, float]]
    """The probability of each language. They are empty for a model of one language."""
    no_speech: list[float]


class Whisper:
    """A Whisper model on a device."""

    def __init__(self, files: EncoderFiles, device: torch.device, beams: int) -> None:
        folder, name = files.weights[0].parent, files.spec.name
        dtype = _GPU_PRECISION if device.type == "cuda" else torch.float32
        config = config_of(files, attention="sdpa")
        try:
            with quietly():
                self._tokenizer = transformers.WhisperTokenizer.from_pretrained(folder, local_files_only=True)
                model, report = transformers.WhisperForConditionalGeneration.from_pretrained(
                    folder, config=config, dtype=dtype, use_safetensors=True, output_loading_info=True
                )
        except (OSError, ValueError, TypeError, LookupError, RuntimeError, safetensors.SafetensorError) as error:
            cause = str(error).strip().partition("\n")[0][:120]
            raise SegtrainError(f"{name}: transformers cannot load it ({cause}); {FETCH_AGAIN}") from error
        generation = model.generation_config
        if report["missing_keys"] or not hasattr(generation, "no_timestamps_token_id"):
            cause = "it lacks a decoder, or a generation_config.json that says how Whisper writes"
            raise SegtrainError(f"{name}: {cause}; give a whole model, such as openai/whisper-base")
        if len(self._tokenizer) <= generation.no_timestamps_token_id:
            raise SegtrainError(f"{name}: it lacks its tokenizer; copy tokenizer.json from the model that it came from")
        self._model: Any = model.to(device)
        self._log_mel = transformers.WhisperFeatureExtractor(feature_size=config.num_mel_bins)
        self._beams = beams
        self.batch_size = _batch_size(config, device, beams)
        self._language_tokens = {
            token.strip("<|>"): number for token, number in getattr(generation, "lang_to_id", {}).items()
        }
        if not getattr(generation, "is_multilingual", False):
            self._language_tokens = {}

    @property
    def languages(self) -> list[str]:
        """Whisper's codes for those that it can be told. A model of English alone has none."""
        return list(self._language_tokens)

    @torch.inference_mode()
    def listen(self, chunks: Sequence[Samples]) -> Heard:
        model, generation = self._model, self._model.generation_config
        inputs = self._log_mel(list(chunks), sampling_rate=SAMPLE_RATE, return_tensors="pt")
        log_mels = inputs["input_features"].to(model.device, model.dtype)
        at_once = 1 if model.device.type == "cpu" else len(chunks)  # A CPU gains only memory to fill.
        states = torch.cat([model.get_encoder()(part).last_hidden_state for part in log_mels.split(at_once)])
        logits = self._logits(states, [[generation.decoder_start_token_id]] * len(chunks))[:, 0]
        by_language = logits[:, list(self._language_tokens.values())].softmax(dim=1)
        languages = [dict(zip(self._language_tokens, row)) for row in by_language.tolist()]
        no_speech = logits.softmax(dim=1)[:, generation.no_timestamps_token_id - 1].tolist()
        return Heard(states, [len(chunk) / SAMPLE_RATE for chunk in chunks], languages, no_speech)

    @torch.inference_mode()
    def write(self, heard: Heard, languages: Sequence[str]) -> list[Writing]:
        """Transcribes each chunk in its language."""
        model = self._model
        most_tokens = _SPARE_TOKENS + round(_TOKENS_A_SECOND * max(heard.seconds))
        told = {"language": list(languages), "task": "transcribe"} if self._language_tokens else {}
        with quietly():
            sequences = model.generate(
                encoder_outputs=BaseModelOutput(last_hidden_state=heard.states),
                return_timestamps=True,  # Without them, it passes over far more speech.
                force_unique_generate_call=True,
                num_beams=self._beams,
                max_new_tokens=min(most_tokens, model.config.max_target_positions - _PROMPT_TOKENS),
                **told,
            )
        writings = []
        for number, tokens in enumerate(sequences.tolist()):
            sounds_like = next((code for code, share in heard.languages[number].items() if share > _SURE), "")
            words, probabilities = self._words(heard.states[number], tokens)
            writings.append(Writing(words, probabilities, languages[number], sounds_like, heard.no_speech[number]))
        return writings

    def _words(self, states: Tensor, tokens: list[int]) -> tuple[list[str], list[float]]:
        """The text between spaces, and the geometric mean of each word's tokens' probabilities."""
        end_of_text = self._model.generation_config.eos_token_id  # All tokens above it are marks too.
        positions = [position for position, token in enumerate(tokens) if token < end_of_text]
        if not positions:
            return [], []
        tokens = tokens[: positions[-1] + 1]
        log_probabilities = self._logits(states[None], [tokens[:-1]])[0, :, :end_of_text].log_softmax(dim=1)
        text_tokens = [tokens[position] for position in positions]
        chosen = log_probabilities[[position - 1 for position in positions], text_tokens].cpu().numpy()
        pieces = self._tokenizer.convert_ids_to_tokens(text_tokens)
        firsts = [number for number, piece in enumerate(pieces) if number == 0 or piece.startswith(_SPACE)]
        words, probabilities = [], []
        for first, stop in zip(firsts, [*firsts[1:], len(pieces)]):
            text = self._tokenizer.convert_tokens_to_string(pieces[first:stop])
            for word in text.replace("\ufffd", "").split():
                words.append(word)
                probabilities.append(round(float(np.exp(chosen[first:stop].mean())), 3))
        return words, probabilities

    def _logits(self, states: Tensor, tokens: list[list[int]]) -> Tensor:
        inputs = torch.tensor(tokens, device=states.device)
        return self._model(encoder_outputs=(states,), decoder_input_ids=inputs, use_cache=False).logits.float()


def _batch_size(config: Any, device: torch.device, beams: int) -> int:
    """As many chunks as the decoder's keys and values have room for, once the weights are on the device."""
    positions = config.max_source_positions + config.max_target_positions
    numbers = 2 * config.decoder_layers * config.d_model * positions * beams
    if device.type != "cuda":
        return max(1, min(_MOST_ON_A_CPU, _CPU_BATCH_BYTES // (4 * numbers)))
    free_bytes, _ = torch.cuda.mem_get_info(device)
    encoder_numbers = 2 * config.max_source_positions * config.encoder_ffn_dim
    return max(1, min(_MOST_ON_A_GPU, free_bytes // 2 // (2 * (numbers + encoder_numbers))))
