"""The suffixes that mark a file as a recording. Its content decides how it is read."""

_LIBSNDFILE = ".aif .aifc .aiff .au .caf .flac .mp3 .oga .ogg .opus .sph .w64 .wav"
_OTHER_AUDIO = ".aac .ac3 .amr .ape .awb .m4a .m4b .mka .mp2 .rf64 .shn .spx .weba .wma .wv"
_VIDEO = ".3g2 .3gp .3gpp .asf .avi .dv .flv .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ogv .ts .vob .webm .wmv"

VIDEO_SUFFIXES = tuple(_VIDEO.split())
FFMPEG_SUFFIXES = (*_OTHER_AUDIO.split(), *VIDEO_SUFFIXES)
SUFFIXES = (*_LIBSNDFILE.split(), *FFMPEG_SUFFIXES)
"""Of two files with one stem, the one with the earlier suffix is the recording."""
