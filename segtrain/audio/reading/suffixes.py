"""The suffixes that mark a file as a recording. Its content decides how it is read."""

_LIBSNDFILE = ".aif .aifc .aiff .au .caf .flac .sph .w64 .wav"
_OTHER_LOSSLESS = ".ape .rf64 .shn .wv"
_LOSSY = ".mp3 .oga .ogg .opus .aac .ac3 .amr .awb .m4a .m4b .mka .mp2 .spx .weba .wma"
_VIDEO = ".3g2 .3gp .3gpp .asf .avi .dv .flv .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ogv .ts .vob .webm .wmv"

VIDEO_SUFFIXES = tuple(_VIDEO.split())
LOSSLESS_SUFFIXES = (*_LIBSNDFILE.split(), *_OTHER_LOSSLESS.split())
FFMPEG_SUFFIXES = (*_OTHER_LOSSLESS.split(), *_LOSSY.split(), *VIDEO_SUFFIXES)
SUFFIXES = (*_LIBSNDFILE.split(), *FFMPEG_SUFFIXES)
"""Of two files with one stem, the one with the earlier suffix is the recording. A lossy codec may delay the sound."""
