"""Front ends turn samples into frames. The setting `features.front_end` names one."""

from segtrain.audio.frontends.base import FrontEnd
from segtrain.audio.frontends.mfcc import Mfcc
from segtrain.base.errors import SegtrainError
from segtrain.base.settings import FeatureSettings

FRONT_ENDS: dict[str, type[FrontEnd]] = {"mfcc": Mfcc}


def front_end_for(settings: FeatureSettings, projected_size: int = 0) -> FrontEnd:
    """The front end that the settings name, for frames with that many columns from a pretrained encoder."""
    if settings.front_end not in FRONT_ENDS:  # Only stored settings get here with such a name.
        raise SegtrainError(f"the saved settings name the unknown front end {settings.front_end!r}; upgrade segtrain")
    front_end = FRONT_ENDS[settings.front_end](settings)
    front_end.projected_size = projected_size
    return front_end
