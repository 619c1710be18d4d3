"""The aligner's constants, grouped by the step that uses them. One set serves every corpus.

LLR is the log-likelihood ratio of a class on a frame, against speech in general. A model's typical LLR is the mean
that the right transcript reaches on its training data, and thresholds are shares of it. A unit is a letter or a phone.
"""

from typing import NamedTuple

from segtrain.aligner.text_path import Costs


class Topology:
    """Fast speech and silent letters need few states and cheap skips. In slow speech, those let words shrink."""

    FAST_UNIT_SECONDS = 0.072
    FAST_STATES = 3
    FAST_SKIP_WEIGHT = 0.2
    SLOW_UNIT_SECONDS = 0.088
    SLOW_STATES = 4
    SLOW_SKIP_WEIGHT = 0.001
    RATE_SAMPLE_UTTERANCES = 300

    TRAINING_GAP_WEIGHT = 0.3  # The factor for a gap between two words.
    DECODING_GAP_WEIGHT = 0.03
    GARBAGE_ENTRY_WEIGHT = 1e-5
    CORRECTED_SLACK_FRAMES = 1  # By which an edge may differ from a corrected one.


class Scoring:
    PAUSE_BONUS = 0.2
    TRAINING_SPEECH_PENALTY = 0.1  # For speech that a pause accepts.
    DECODING_SPEECH_PENALTY = 0.5
    GARBAGE_LLR_SHARE = 0.45
    ROOM_TONE_SECONDS = 0.6  # No speech sound stays steady and quiet for this long.
    ROOM_TONE_LLR = 1


class FlatStart:
    SECONDS = 40 * 60  # Bounds its time; one Gaussian a state needs little speech.
    BATCH_UTTERANCES = 16
    # Acoustic scales. Frames are far from independent, and a low scale keeps early guesses open.
    FIRST_SCALE = 0.02
    LAST_SCALE = 0.2
    # With a pretrained encoder, the Gaussians also take its strongest columns, and so need a lower scale.
    PROJECTED_COLUMNS = 39
    PROJECTED_LAST_SCALE = 0.12
    QUIET_SHARE = 0.1  # Of each utterance's frames, which the pause starts from.
    PRIOR_FRAMES = 5  # Of a standard normal, added to each state.
    VARIANCE_SMOOTHING_FRAMES = 20  # Of the mean variance.


class HeadStart:
    """Beginning from the starter."""

    BELOW_SECONDS = 2 * 60
    FIRST_SCALE = 0.1  # A lower one would wash its guesses out.
    LEARNING_RATE_SHARE = 1 / 3  # Of the settings', also where another model is adapted to so little.
    LEAST_DROPOUT = 0.2
    PRIOR_FRAMES = 20.0  # Of zeros, added to each mean.


class Tying:
    """Sharing classes among the states of a large alphabet."""

    MOST_UNTIED_UNITS = 200
    CLASSES = 256
    CLUSTERING_ROUNDS = 4
    LEAST_OCCUPANCY = 1e-6  # In frames, so that any state that was heard can begin a cluster.
    HEARINGS = 5  # Of each unit, where the corpus has so many, before its states are tied.


class Hybrid:
    """Training the network."""

    # The Gaussians give the targets at first. From random weights, the network's own posteriors collapse.
    GAUSSIAN_EPOCHS = 3
    LEAST_GAUSSIAN_SHARE = 0.12  # Of all steps.
    MOST_GAUSSIAN_SHARE = 0.75
    MOMENTUM = 0.95  # Of the running class prior and the running LLR.
    LEAST_PRIOR = 1e-8
    TRUSTED_LLR_SHARE = 0.5  # Of the running LLR. An utterance below it trains nothing.
    SPELT_OUT_ONE_IN = 10  # Words that ignore the lexicon, which trains letters for the words that it lacks.
    KNOWN_UNITS_SHARE = 0.7  # A model to adapt needs no flat start if it knows this much of the text.
    CALIBRATION_SECONDS = 5 * 60  # The typical LLR is measured on this much.
    ENOUGH_MINUTES = 4
    ENOUGH_LEXICON_PERCENT = 50


class Settling:
    """Stopping once the edges have stopped moving."""

    SECONDS = 3 * 60  # Of speech, whose edges are watched.
    LONGEST_MOVE_MS = 100
    EPOCHS = 2  # Their mean decides.
    # The learning rate must have fallen by the end, so a corpus gets no more epochs than its size calls for.
    PLANNED_SECONDS = 280 * 60  # Of speech, over all epochs.
    FEWEST_PLANNED_EPOCHS = 14


class Contexts:
    """The second pass, with a Gaussian for each state of a unit beside its neighbour."""

    SECONDS = 20 * 60  # They are fitted on this much,
    LEAST_SECONDS = 2 * 60  # and not at all on less.
    LEAST_WORDS = 5  # Different ones, that have the pair.
    MOST = 1_000
    CLASS_FRAMES = 30  # Of the state's class, added to each context's own.
    TEMPERATURE = 0.5  # Brings the Gaussians' log-likelihoods to about the network's scale.
    GAUSSIAN_SHARE = 0.5
    SLACK_SECONDS = 0.3  # By which a word may grow at each end.


class Edges:
    SHORTEST_PAUSE_SECONDS = 0.05  # Neighbours with less between them share an edge.
    # Sounds decay more slowly than they begin, so a change is heard late: this much on speech with exact times.
    LAG_SECONDS = 0.005
    LONGEST_FADE_SECONDS = 0.1
    FADE_CONTEXT_SECONDS = 0.35  # On each side of the edge, for the word's peak and the pause's floor.
    FADE_SMOOTHING_FRAMES = 3
    # Shares of the drop in log energy from the peak to the floor.
    STILL_LOUD_SHARE = 0.35
    RIPPLE_SHARE = 0.1


class PauseEdge(NamedTuple):
    """The evidence for an edge at a pause. A step is loud if it passes both levels."""

    spread_seconds: float
    slope_power: float
    loudness_weight: float
    below_peak_db: float
    above_floor_db: float


class HabitFit:
    """Learning where one user puts edges."""

    REACH_SECONDS = 0.12
    CANDIDATE_STEPS = 2  # Of the fine spectrum, from one candidate to the next.
    PRIOR_SECONDS = 0.012  # How far an edge strays before anything is learnt, on average.
    TARGET_SECONDS = 0.007  # How exactly a user places an edge.
    CHANGE_SECONDS = (0.01, 0.025)  # On each side of a candidate.
    LOW_BANDS = slice(None, 5)  # Voicing, up to about 700 Hz.
    HIGH_BANDS = slice(13, None)  # Frication, from about 2.7 kHz.
    RANGE_DB = 50
    USUAL_UNIT_SECONDS = 0.07
    SHARED_PENALTY = 6.0
    PENALTY = 25.0  # For the weights of a kind of edge, a manner or a unit.
    TOLERANCE_PERCENTILE = 10  # Of a user's moves. An edge that was left is taken to be nearer than that.
    TOLERANCE_SECONDS = (0.003, 0.05)
    TOLERANCE_SOFTNESS_SECONDS = 0.002
    FOLDS = 10
    LEAST_EDGES = 60  # With fewer, cross-validation cannot tell a gain from luck.
    MOST_EDGES = 4_000


class Landmarks:
    """Moving edges in the fine spectrum. Wider priors do harm."""

    STRETCH_SECONDS = 30  # Of a long recording, whose edges share a peak and a floor.
    MARGIN_SECONDS = 1
    PEAK_PERCENTILE = 99
    FLOOR_PERCENTILE = 5
    DIGITAL_SILENCE_DB = 90  # Below the loudest step. It says nothing about the floor.
    RANGE_DB = 50  # What changes further below the peak is not heard.
    REACH_SPREADS = 5
    SHORTEST_UNIT_SECONDS = 0.005

    JOIN_SHIFT_SECONDS = 0.002
    JOIN_SPREAD_SECONDS = 0.012
    JOIN_POWER = 2.5
    CHANGE_SECONDS = 0.01  # On each side of a candidate.
    SOUND_SECONDS = 0.03  # On each side of the old edge, for the direction of the change.
    DIRECTED_SHARE = 0.75
    LEVEL_WEIGHT = 0.5  # Of a change in level, beside one in the spectrum's shape.
    LEAST_CHANGE_DB = 0.9

    LEVEL_SECONDS = 0.0125  # Longer than a pitch period. An odd number of steps.
    RISE_SECONDS = 0.02
    LEAST_SLOPE_DB = 0.4
    SOFTNESS_DB = 6
    START_SHIFT_SECONDS = 0.005  # A frame hears a word coming, so a start after a pause tends to be early.
    # From the floor to the peak. Noise hides a word's soft beginning, so there the level rises late.
    NOISY_RANGE_DB = 25
    CLEAN_RANGE_DB = 45
    START = PauseEdge(spread_seconds=0.015, slope_power=2, loudness_weight=0.3, below_peak_db=40, above_floor_db=6)
    # A word fades more slowly than it begins, so its end has no sharp landmark.
    END = PauseEdge(spread_seconds=0.02, slope_power=1, loudness_weight=0.1, below_peak_db=45, above_floor_db=0)


class Confidence:
    LEAST_TYPICAL_LLR = 0.05
    # In noise, no transcript scores well. So an utterance is held to what its clarity allows, if that is less.
    LLR_PER_CLARITY = 1.15  # What a right transcript reaches.
    LEAST_EXPECTED_SHARE = 0.5
    POOR_UTTERANCE_SHARE = 0.62  # Of what is expected.
    POOR_WORD_SHARE = 0.31  # A single word's LLR scatters more than an utterance's, so its bar is lower.
    STEEPNESS = 6  # Of the logistic curve from a share to a confidence.
    RUN_WORDS = 12
    POOR_RUN_CONFIDENCE = 0.25

    UNTRANSCRIBED_STRETCH_SECONDS = 1.0
    UNTRANSCRIBED_TOTAL_SECONDS = 0.5  # In all, if it is also that share of the speech:
    UNTRANSCRIBED_SHARE = 0.4
    BRIDGED_SECONDS = 0.5  # A pause that does not end a stretch.
    SLOWEST_UNIT_SECONDS = 0.4
    FASTEST_UNIT_SECONDS = 0.035


class SearchRules(NamedTuple):
    costs: Costs
    garbage_margin: float
    """By which the garbage state scores below random text, on each step."""


class Placing:
    """Finding roughly where the words of a long recording lie. Scores and costs are in nats."""

    STEP_SECONDS = 0.03  # A unit has one state, and holds at least one step.
    CMVN_STRIDE_STEPS = 32
    CMVN_CONTEXT_STEPS = 64  # On each side.
    BLOCK_STEPS = 32 * CMVN_STRIDE_STEPS  # What the network hears at once.
    PRIOR_STEPS = 300
    LOCAL_PRIOR_SHARE = 0.8
    LEAST_RATIO = 0.05  # A letter that is silent, or said in another way, must not cost too much.
    SCALE = 0.6
    UNKNOWN_MARGIN = 0.1  # Below the garbage state, so that no number or tag swallows a long aside.
    SEAM_SECONDS = 1  # No word reaches across a pause that was left out and is this long.
    SEAM_COST = 20
    HINT_SLACK_SECONDS = 1.5  # Around the times of a line.
    COSTS = Costs(
        pause=0.5, garbage=24, garbage_between_lines=18, skipped_letter=3, unsaid_letter=0.4, outside_window=0.2
    )
    SEARCH = SearchRules(COSTS, garbage_margin=0.25)
    ASIDE_SECONDS = 1.5  # Of untranscribed sound between two words.
    WITH_FEW_ASIDES = SEARCH._replace(costs=COSTS._replace(garbage=240, garbage_between_lines=180))
    COARSE_SLACK_SECONDS = 4  # That path stretches words over a short aside.


class Pieces:
    """Cutting a long recording between its words."""

    LONG_PAUSE_SECONDS = 3.2  # It is always cut.
    LINE_PAUSE_SECONDS = 0.15  # Between two lines.
    PAUSE_SECONDS = 0.7  # Inside a long line. Each cut fixes the rough place of its words, so few are better.
    LONGEST_LINE_SECONDS = 15.0
    SHORTEST_SECONDS = 1.0
    MARGIN_SECONDS = 0.8  # Kept before a piece's first word and after its last.
    MOST_PASSED_UNITS = 15
    UNPLACED_UNIT_SECONDS = 0.05
    SPOILING_PAUSE_SECONDS = 5  # An utterance with such a pause is cut into pieces too.
    LEAST_PLACED_SHARE = 0.3  # Of the words, for training on the pieces.


class Parts:
    """The lines or stretches that are judged and listed."""

    LONGEST_LINE_SECONDS = 30
    SHORTEST_STRETCH_SECONDS = 4
    MARGIN_SECONDS = 0.25
    UNEXPLAINED_SECONDS = 1.5  # Of sound between two parts, for it to be named.
    CLICK_SECONDS = 0.08
    LONGEST_COMMENT_SECONDS = 8  # Between the words around it.


class GuessRules(NamedTuple):
    search: SearchRules
    rounds: int


class Bootstrap:
    """Placing the words with the starter."""

    SECONDS = 30 * 60  # No further recording is begun after this much.
    # The weaker the guess, the less the right text gains, so the dearer it must be to give that up.
    BY_LATIN_FORMS = GuessRules(SearchRules(Placing.COSTS._replace(unsaid_letter=1), garbage_margin=0.25), rounds=3)
    BY_VOWELS_AND_CONSONANTS = GuessRules(SearchRules(Placing.COSTS._replace(unsaid_letter=4), 1), rounds=10)
    MOST_CONSONANT_SHARE = 0.7  # Of the units. With more, vowels go unwritten.
    STARTER_SHARE = 0.5
    GAUSSIAN_SCALE = 0.2
    LEAST_LLR = -12
    TESTED_WORDS = 500
    # Of a text over its words in reverse. A right one has about 0.6 a unit, and a wrong one 0.05.
    LEAST_ADVANTAGE = 0.07  # For each unit,
    CHANCE_ADVANTAGE = 2  # and for the root of their number.


class FirstModel:
    """The rough model that cuts long recordings."""

    ENOUGH_SECONDS = 2 * 60  # Of short utterances, to do without the bootstrap.
    PIECES_SECONDS = 8 * 60
    EPOCHS = 12
