"""Sets a recogniser's model up for transcribing."""

from segtrain.acoustic import model_file
from segtrain.base.errors import SegtrainError
from segtrain.recognizer.decoding import Decoder
from segtrain.recognizer.model import RecognizerModel
from segtrain.recognizer.ngrams import read_arpa


def decoder_for(model: RecognizerModel) -> Decoder:
    """A recogniser's decoder, with the ARPA language model that the settings name, if any."""
    settings = model.settings
    if settings.decode.arpa is None:
        return Decoder(model, settings.decode)
    if settings.decode.arpa.is_relative_to(model_file.ELSEWHERE):
        cause = "the model was trained with this language model, and does not hold it"
        raise SegtrainError(f"{settings.decode.arpa.name}: {cause}; give its place with --arpa")
    return Decoder(model, settings.decode, read_arpa(settings.decode.arpa, settings.corpus.encoding))
