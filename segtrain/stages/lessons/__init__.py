"""Turns a dataset into each preset's model and objective."""

from segtrain.stages.lessons.aligner import AlignerLesson
from segtrain.stages.lessons.common import Lesson
from segtrain.stages.lessons.standard import RecognizerLesson, WordsLesson

LESSONS: dict[str, type[Lesson]] = {"aligner": AlignerLesson, "recognizer": RecognizerLesson, "words": WordsLesson}
