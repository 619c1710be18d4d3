"""transformers' encoders, cut off after the deepest layer that is needed.

Each chunk goes through the convolutions alone, since padding would change what they give. Only the transformer
layers, which can mask it, take a batch.
"""

import threading
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import safetensors
import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional

from segtrain.acoustic.pretrained.files import FETCH_AGAIN, WHISPER, EncoderFiles
from segtrain.acoustic.pretrained.spec import SAMPLE_RATE
from segtrain.base import memory
from segtrain.base.arrays import Samples
from segtrain.base.errors import SegtrainError

_VARIANCE_FLOOR = 1e-7  # As in Wav2Vec2FeatureExtractor.
_OLD_WEIGHT_NORM = {"weight_g": "parametrizations.weight.original0", "weight_v": "parametrizations.weight.original1"}
# These could name a kernel on the hub, which is code.
_IMPLEMENTATION_KEY = "_implementation"


class Network(ABC):
    """One family of encoders, behind the few steps that `Encoder` needs. Threads may share one."""

    most_frames: int | None = None
    """The most frames that the network takes at once, if it has a limit."""
    masks_padding = True

    @abstractmethod
    def __init__(self, files: EncoderFiles, depth: int, device: torch.device) -> None: ...

    @abstractmethod
    def frame_count(self, sample_count: int) -> int: ...

    @abstractmethod
    def sample_count(self, frame_count: int) -> int:
        """How many samples that many frames are made from."""

    @abstractmethod
    def embed(self, samples: Samples) -> Tensor:
        """Takes one chunk through the convolutions, to [time, width]."""

    @abstractmethod
    def layer_outputs(self, embedded: Tensor, is_real: Tensor | None) -> list[Tensor]:
        """Each transformer layer's output, [batch, time, width]. `is_real` is [batch, time], and false on padding."""


class _Whisper(Network):
    """Whisper's encoder, with its positions cut to the audio's length. transformers' own pass insists on 30 s."""

    def __init__(self, files: EncoderFiles, depth: int, device: torch.device) -> None:
        from transformers.models.whisper.modeling_whisper import WhisperEncoder

        config = config_of(files, attention="sdpa", encoder_layers=depth)
        with torch.device("meta"):
            self._model: Any = WhisperEncoder(config)
        _load_weights(self._model, files, ("model.encoder.", "encoder."), device)
        self._log_mel = transformers.WhisperFeatureExtractor(feature_size=config.num_mel_bins)
        self._hop = files.spec.hop
        self._device = device
        self.most_frames = config.max_source_positions

    def frame_count(self, sample_count: int) -> int:
        return (sample_count + self._log_mel.hop_length) // self._hop

    def sample_count(self, frame_count: int) -> int:
        return frame_count * self._hop

    def embed(self, samples: Samples) -> Tensor:
        inputs = self._log_mel(samples, sampling_rate=SAMPLE_RATE, padding="longest", truncation=False)
        log_mel = torch.as_tensor(inputs["input_features"][0], device=self._device)
        convolved = functional.gelu(self._model.conv1(log_mel))
        convolved = functional.gelu(self._model.conv2(convolved)).T
        return convolved + self._model.embed_positions.weight[: len(convolved)]

    def layer_outputs(self, embedded: Tensor, is_real: Tensor | None) -> list[Tensor]:
        key_mask = None if is_real is None else is_real[:, None, None]
        outputs = []
        hidden = embedded
        for layer in self._model.layers:
            hidden = layer(hidden, key_mask)
            outputs.append(hidden)
        return outputs


class _Wav2Vec2(Network):
    """wav2vec2, HuBERT and WavLM. Their layers take different arguments, so hooks collect the outputs."""

    def __init__(self, files: EncoderFiles, depth: int, device: torch.device) -> None:
        model_type = files.config["model_type"]
        attention = "eager" if model_type == "wavlm" else "sdpa"
        only_for_training = {"mask_time_prob": 0.0, "mask_feature_prob": 0.0, "add_adapter": False}
        config = config_of(files, attention, num_hidden_layers=depth, **only_for_training)
        with torch.device("meta"):
            self._model: Any = transformers.MODEL_MAPPING[type(config)](config)
        _load_weights(self._model, files, (f"{model_type}.", ""), device)
        # Torch says this of how transformers masks WavLM's padding, which no user can change.
        warnings.filterwarnings("ignore", "Support for mismatched key_padding_mask")
        self._collected = threading.local()
        for layer in self._model.encoder.layers:
            layer.register_forward_hook(self._collect)
        self._hop = files.spec.hop
        self._receptive_field = round(2 * files.spec.first_centre)
        self._normalises = files.normalises
        self._device = device
        self.masks_padding = not getattr(config, "conv_pos_batch_norm", False)  # That shifts the padding off zero.

    def frame_count(self, sample_count: int) -> int:
        return 1 + (sample_count - self._receptive_field) // self._hop

    def sample_count(self, frame_count: int) -> int:
        return (frame_count - 1) * self._hop + self._receptive_field

    def embed(self, samples: Samples) -> Tensor:
        if self._device.type == "cpu":
            # oneDNN keeps a kernel for every length. Between these large buffers, they pin gigabytes of freed heap.
            memory.release_freed()
        waveform = torch.tensor(samples, device=self._device)
        if self._normalises:
            waveform = functional.layer_norm(waveform, waveform.shape, eps=_VARIANCE_FLOOR)
        convolved = self._model.feature_extractor(waveform[None]).transpose(1, 2)
        return _first(self._model.feature_projection(convolved)).squeeze(0)

    def layer_outputs(self, embedded: Tensor, is_real: Tensor | None) -> list[Tensor]:
        outputs: list[Tensor] = []
        self._collected.outputs = outputs
        self._model.encoder(embedded, attention_mask=is_real)
        del self._collected.outputs
        return outputs

    def _collect(self, _layer: nn.Module, _inputs: object, output: Tensor | tuple[Tensor, ...]) -> None:
        self._collected.outputs.append(_first(output))


def load_network(files: EncoderFiles, depth: int, device: torch.device) -> Network:
    family = _Whisper if files.config["model_type"] == WHISPER else _Wav2Vec2
    try:
        return family(files, depth, device)
    except safetensors.SafetensorError as error:
        raise SegtrainError(f"{files.spec.name}: its weights are cut short or damaged; {FETCH_AGAIN}") from error
    except (ImportError, AttributeError) as error:
        cause = f"transformers {transformers.__version__} cannot build it"
        raise SegtrainError(f'{files.spec.name}: {cause}; pip install -U "segtrain[pretrained]"') from error
    except (ValueError, TypeError, LookupError, ArithmeticError) as error:
        raise _mismatch(files) from error


def _first(output: Tensor | tuple[Tensor, ...]) -> Tensor:
    return output[0] if isinstance(output, tuple) else output


def _mismatch(files: EncoderFiles) -> SegtrainError:
    return SegtrainError(f"{files.spec.name}: its weights and its config.json do not fit together; {FETCH_AGAIN}")


def config_of(files: EncoderFiles, attention: str, **changes: object) -> Any:
    """transformers' configuration of the model, without anything that could name code to run."""
    fields = {key: value for key, value in files.config.items() if _IMPLEMENTATION_KEY not in key}
    try:
        with quietly():
            return transformers.AutoConfig.for_model(**fields | changes, attn_implementation=attention)
    except Exception as error:  # Its validators raise classes that share no other base.
        raise _mismatch(files) from error


@contextmanager
def quietly() -> Iterator[None]:
    """transformers would draw its own bars, and warn of its own defaults."""
    logging = transformers.logging
    verbosity, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if has_bars:
            logging.enable_progress_bar()


def _load_weights(model: nn.Module, files: EncoderFiles, prefixes: Sequence[str], device: torch.device) -> None:
    """Reads only the tensors that the model has, and so neither a decoder nor deeper layers."""
    expected = model.state_dict()
    weights = {}
    for path in files.weights:
        with safetensors.safe_open(path, "pt") as file:
            for stored_name in file.keys():  # noqa: SIM118 (it is no dictionary)
                name = _own_name(stored_name, prefixes)
                if name in expected:
                    # A copy, so that the model does not keep the file mapped.
                    weights[name] = file.get_tensor(stored_name).to(device, expected[name].dtype, copy=True)
    if any(name not in weights or weights[name].shape != tensor.shape for name, tensor in expected.items()):
        raise _mismatch(files)
    model.load_state_dict(weights, assign=True)
    model.eval()


def _own_name(stored_name: str, prefixes: Sequence[str]) -> str | None:
    for prefix in prefixes:
        if stored_name.startswith(prefix):
            module, dot, parameter = stored_name.removeprefix(prefix).rpartition(".")
            return module + dot + _OLD_WEIGHT_NORM.get(parameter, parameter)
    return None
