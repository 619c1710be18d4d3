"""Each rule that places an edge, on scripted scores and levels, where the right time is known to the millisecond."""

import string

import numpy as np
import pytest

from segtrain.aligner.graph import Topology
from segtrain.aligner.model import AlignerModel
from segtrain.aligner.parameters import Parameters, TopologyParameters
from segtrain.aligner.timing import Aligner
from segtrain.base.records import Line
from segtrain.base.settings import Settings
from segtrain.corpus.frame_spans import FrameSpans
from segtrain.text.alphabet import Alphabet
from segtrain.text.pronunciation import Pronouncer
from tests.helpers import edges

STATES = 3
SURE = 30.0
LOUD, QUIET = 1.0, -2.0
PAUSE = 0


def ms(frame):
    """The edge before that frame: midway between two centres, less the lag of 5 ms."""
    return 10 * frame + 7.5 - 5


def state(letter, number):
    return 1 + STATES * string.ascii_lowercase.index(letter) + number


class Script:
    """The log-likelihood ratios that a network would give, a stretch at a time. The level is flat unless given."""

    def __init__(self, lexicon=None):
        settings = Settings()
        units = [*string.ascii_lowercase] if lexicon is None else [f" {phone}" for phone in string.ascii_lowercase]
        self.model = AlignerModel(settings, Pronouncer(settings.text, lexicon), Alphabet(units), STATES)
        self.model.typical_llr = SURE
        self.ratios, self.energy = [], []

    def hear(self, frames, ratios, energy=LOUD, others=-SURE):
        row = np.full(len(self.model.network.prior), others, np.float32)
        row[list(ratios)] = list(ratios.values())
        self.ratios += [row] * frames
        self.energy += np.broadcast_to(energy, frames).tolist()
        return self

    def pause(self, frames, energy=LOUD):
        return self.hear(frames, {PAUSE: SURE}, energy)

    def say(self, letters):
        """Each letter takes 12 frames."""
        for letter in letters:
            for number in range(STATES):
                self.hear(4, {state(letter, number): SURE})
        return self

    def align(self, text, start=0, corrected=None):
        frames = np.zeros((len(self.energy), 39), np.float32)
        self.model.front_end.energy(frames)[:] = self.energy
        self.model.log_probs = lambda _: np.float32(self.ratios) + self.model.log_prior()
        lines = [Line(tuple(text.split()))]
        return Aligner(self.model, Parameters()).align(frames, lines, start, len(frames) / 100 + 0.015, corrected)

    def times(self, text, **options):
        return (1000 * edges(self.align(text, **options).words)).ravel().tolist()


def near(*milliseconds, within=1):
    return pytest.approx(list(milliseconds), abs=within)


def test_an_edge_lies_between_two_frames_less_the_lag():
    script = Script().pause(20).say("ab").say("c").pause(20)
    assert script.times("ab c") == near(ms(20), ms(44), ms(44), ms(56))
    letters = 1000 * edges(script.align("ab c").units)
    assert letters[:, 0] == pytest.approx([ms(20), ms(32), ms(44)], abs=1)


def test_times_are_on_the_recordings_clock():
    assert Script().pause(20).say("a").pause(20).times("a", start=60) == near(60_000 + ms(20), 60_000 + ms(32))


def test_an_unclear_edge_is_the_median_of_its_posterior_between_frames():
    either = {state("a", 2): SURE, state("b", 0): SURE}
    script = Script().pause(20).say("a").hear(9, either).say("b").pause(20)
    assert script.times("a b") == near(ms(20), ms(36.5), ms(36.5), ms(53))


def test_a_word_that_is_cut_off_by_the_audios_end_has_no_lag():
    assert Script().pause(20).say("a").times("a") == near(ms(20), ms(32) + 5)


def test_a_word_that_fills_all_frames_reaches_the_first_and_the_last_sample():
    script = Script().hear(1, {state("a", 0): SURE}).hear(1, {state("a", 1): SURE}).hear(1, {state("a", 2): SURE})
    assert script.times("a") == near(0, 45)


def fading(frames):
    """Still loud for that many frames, and then as quiet as the room."""
    return np.r_[np.linspace(0.8, 0.2, frames), np.full(30 - frames, QUIET)]


def test_a_word_before_a_pause_goes_on_while_it_fades():
    assert Script().pause(20).say("a").pause(30, fading(6)).times("a") == near(ms(20), ms(39))


def test_a_fade_is_followed_for_a_tenth_of_a_second_at_most():
    assert Script().pause(20).say("a").pause(30, fading(20)).times("a") == near(ms(20), ms(42))


def test_a_fade_ends_where_the_level_rises_again():
    breath = np.r_[0, 0, 0, 0, np.full(6, 2), np.full(20, QUIET)]
    assert Script().pause(20).say("a").pause(30, breath).times("a") == near(ms(20), ms(36))


def test_a_ripple_does_not_end_a_fade():
    ripple = np.r_[np.full(4, 0.4), np.full(4, 0.6), np.full(22, QUIET)]
    assert Script().pause(20).say("a").pause(30, ripple).times("a") == near(ms(20), ms(41))


def test_a_fade_is_not_followed_into_a_short_gap():
    script = Script().pause(20).say("a").pause(8, [0.8, 0.6, 0.4, 0.2, QUIET, QUIET, QUIET, QUIET]).say("b").pause(20)
    assert script.times("a b") == near(ms(20), ms(32), ms(40), ms(52))


def test_room_tone_is_a_pause_even_if_the_network_hears_a_letter():
    script = Script().pause(20).say("s").hear(80, {state("s", 2): SURE}, QUIET)
    assert script.times("s") == near(ms(20), ms(32), within=10)


def test_long_untranscribed_speech_does_not_stretch_the_word_beside_it():
    script = Script().pause(20).say("ab").hear(80, {PAUSE: -SURE}, others=0).say("cd").pause(20)
    assert script.times("ab cd") == near(ms(20), ms(44), ms(124), ms(148))


def test_a_mumbled_join_is_shared_by_its_words_and_is_not_untranscribed_speech():
    mumbled = {PAUSE: -SURE, state("a", 2): 0, state("b", 0): 0}
    script = Script().pause(20).say("a").hear(8, mumbled, others=0).say("b").pause(20)
    assert script.times("a b") == near(ms(20), ms(36), ms(36), ms(52), within=2)


def test_a_pause_accepts_a_short_sound_that_the_transcript_lacks():
    click = {state("z", 0): SURE / 3, state("a", 2): -SURE / 2, state("b", 0): -SURE / 2}
    script = Script().pause(20).say("a").hear(6, click).say("b").pause(20)
    assert script.times("a b") == near(ms(20), ms(32), ms(38), ms(50), within=2)


def test_a_gap_too_short_for_a_pause_is_shared():
    assert Script().pause(20).say("a").pause(4).say("b").pause(20).times("a b") == near(ms(20), ms(34), ms(34), ms(48))


def test_a_short_pause_that_the_user_marked_stays():
    script = Script().pause(20).say("a").pause(4).say("b").pause(20)
    corrected = FrameSpans(starts=np.array([20, 36]), stops=np.array([32, 48]))
    assert script.times("a b", corrected=corrected) == near(ms(20), ms(32), ms(36), ms(48))


def test_a_weak_match_is_doubted_only_if_the_audio_is_clear():
    def status(rival):
        script = Script().pause(20)
        for number in range(STATES):
            script.hear(8, {PAUSE: -SURE, state("a", number): 1.8, state("z", number): rival}, others=0)
        script.model.typical_llr = 4
        return script.pause(20).align("a").status

    assert (status(rival=0), status(rival=8)) == ("ok", "doubtful")


def test_what_may_be_a_pause_or_a_letter_goes_to_the_pause():
    script = Script().pause(20).hear(40, {PAUSE: SURE, state("a", 0): SURE}).say("a").pause(20)
    assert script.times("a") == near(ms(60), ms(72), within=40)


def test_a_weak_hint_of_a_pause_does_not_part_two_words():
    hint = {PAUSE: SURE + 2, state("a", 2): SURE, state("b", 0): SURE}
    first, second = Script().pause(20).say("a").hear(1, hint).say("b").pause(20).align("a b").words
    assert second.start == first.end


def test_corrected_edges_hold_within_a_frame_and_no_fade_is_followed():
    script = Script().pause(20).say("a").say("b").pause(30, fading(6))
    corrected = FrameSpans(starts=np.array([20, 28]), stops=np.array([28, 44]))
    assert script.times("a b", corrected=corrected) == near(ms(20), ms(29), ms(29), ms(44))


def test_a_corrected_word_too_short_for_its_states_does_not_void_the_other_corrections():
    script = Script().pause(20).say("abcd").say("e").pause(40)
    corrected = FrameSpans(starts=np.array([20, 90]), stops=np.array([22, 96]))
    assert script.times("abcd e", corrected=corrected)[2:] == near(ms(90), ms(96), within=11)


def test_bare_punctuation_before_the_first_word_does_not_delay_it():
    script = Script().pause(20).say("a").pause(20)
    first, second, word = script.align("- ¿ a").words
    assert (first.end, second.end) == (second.start, word.start)
    assert word.start == script.align("a").words[0].start


def test_bare_punctuation_gets_the_millisecond_after_its_word():
    word, mark, following = Script().pause(20).say("a").say("b").pause(20).align("a ! b").words
    assert (mark.start, mark.end) == (word.end, following.start)
    assert mark.end - mark.start == pytest.approx(0.001)


def test_the_pronunciation_that_was_said_gives_the_edges():
    script = Script(lexicon={"either": ["a b", "c d e"]}).pause(20).say("cde").pause(20)
    assert [unit.label for unit in script.align("either").units] == ["c", "d", "e"]
    assert script.times("either") == near(ms(20), ms(56))


@pytest.mark.parametrize(("seconds_a_letter", "states", "skip_weight"), [(0.06, 3, 0.2), (0.1, 4, 0.001)])
def test_the_topology_follows_the_speaking_rate(seconds_a_letter, states, skip_weight):
    assert Topology.for_rate(seconds_a_letter, TopologyParameters()) == (states, pytest.approx(skip_weight))


def test_in_fast_speech_a_letter_may_lack_a_state():
    script = Script().pause(20).hear(1, {state("a", 0): SURE}).hear(1, {state("a", 2): SURE}).say("b").pause(20)
    script.model.skip_weight = 0.2
    assert script.times("a b") == near(ms(20), ms(22), ms(22), ms(34))
