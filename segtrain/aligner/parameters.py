"""The parameters of the aligner's method, grouped by the step that takes them. One set serves every corpus.

What a user may choose is in the settings instead. To try other values, pass them to `Aligner` or `AlignerTask`:

    Aligner(model, Parameters(edges=EdgeParameters(wide_lag_seconds=0)))

A unit is a letter or a phone. LLR is the log-likelihood ratio of a class on a frame, against speech in general.
A model's typical LLR is the mean that right transcripts reach on its training data, and thresholds are shares of it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from segtrain.base.records import LEAST_SURE

# benchmarks/fit_confidence.py prints them. Fit them again when the judge or the built-in model changes.
_CONFIDENCE_WEIGHTS = {
    "elsewhere": -0.113,
    "llr": 0.687,
    "deficit": 0.101,
    "edge_deficit": -0.213,
    "gaps": -0.413,
    "length": -0.534,
    "disagreement": -0.230,
    "neighbours_disagreement": -0.102,
    "unit_length": -1.020,
    "haste": -3.939,
    "constant": -2.738,
}


@dataclass(frozen=True)
class GraphParameters:
    training_gap_weight: float = 0.3  # The factor for a gap between two words.
    decoding_gap_weight: float = 0.03
    garbage_entry_weight: float = 1e-5
    corrected_slack_frames: int = 1  # By which an edge may differ from a corrected one.


@dataclass(frozen=True)
class PauseParameters:
    """A pause scores as silence with a bonus, or as speech in general with a penalty."""

    speech_penalty: float
    silence_bonus: float = 0.2


@dataclass(frozen=True)
class ScoreParameters:
    training_pause: PauseParameters = PauseParameters(speech_penalty=0.1)
    decoding_pause: PauseParameters = PauseParameters(speech_penalty=0.5)
    garbage_llr_share: float = 0.45
    unwritten_bonus: float = 0.5  # Of the pause over the best class, where the judge has found unwritten speech.
    room_tone_seconds: float = 0.6  # No speech sound stays steady and quiet for this long.
    room_tone_llr: float = 1


@dataclass(frozen=True)
class MismatchCosts:
    """What the judge's path pays, in nats of unscaled LLRs."""

    unsaid: float = 27
    run_discount: float = 18  # For each unsaid word in a row, after the second.
    unwritten: float = 25
    replacement_discount: float = 12  # For unwritten speech in an unsaid word's place.
    parted_unwritten: float = 11  # For a sound with a pause on each side,
    parting_frames: int = 3  # of this length.
    pause: float = 10  # So that a word stays with its phrase.
    skipped_state: float = 15

    # The rest are for each frame. Garbage scores a share of the LLR that the network expects there, and a bonus.
    garbage_share: float = 0.6
    garbage_bonus: float = 0.5
    unknown_margin: float = 0.2  # Below garbage, so that no number or tag swallows unwritten speech.
    pause_bonus: float = 1.2
    silent_garbage_margin: float = 0.3  # Below the pause.
    most_deficit: float = 12  # Below the expected LLR.
    faint_word: float = 1.6


@dataclass(frozen=True)
class EvidenceParameters:
    tolerance_seconds: float = 0.1
    acoustic_scale: float = 0.17
    slack_seconds: float = 4  # By which a rival path's edge may differ.
    edge_seconds: float = 0.06
    beside_seconds: float = 0.15


@dataclass(frozen=True)
class JudgeParameters:
    costs: MismatchCosts = MismatchCosts()
    # With an adapted network beside the built-in one, a right text fits better, so less evidence will do.
    adapted_costs: MismatchCosts = MismatchCosts(unsaid=22, replacement_discount=15, garbage_bonus=0.65)
    builtin_share: float = 0.5
    sharp_llr: float = 2.5  # The typical LLR of a model for which the costs are meant.
    # Clarity is the LLR that the network expects of the speech: about 2.5 in a studio, and 1.8 in the field.
    clarities: tuple[float, ...] = (1.6, 2.0, 2.35)
    cautions: tuple[float, ...] = (2.2, 1.4, 1)
    binding_caution: float = 1.2  # With more, the timing's sum over paths places words better than the judge does.
    longest_state_seconds: float = 0.1
    overstay: float = 1  # For each further frame in one state, so that a short word does not take a laugh.
    shortest_faint_seconds: float = 0.5  # Of talk that is normalised by itself.
    least_faint_range: float = 0.25  # Of its levels, as a share of the range of all levels.
    settled_seconds: float = 0.3  # By which a word may move when its neighbours get a second chance.
    click_seconds: float = 0.13  # A shorter sound between two pauses is no speech, or only a stop's release.
    bridged_seconds: float = 0.3  # A silence that does not end unwritten speech.
    evidence: EvidenceParameters = EvidenceParameters()


@dataclass(frozen=True)
class FaintnessParameters:
    smoothing_frames: int = 5
    reach_seconds: float = 0.25  # On each side of a frame, for the peak of its syllable.
    context_seconds: float = 30  # On each side, for the level of the talk.
    talk_percentile: float = 95
    drop_db: tuple[float, float] = (11, 20)  # From where a peak begins to be faint, to where it wholly is.
    decibels_a_deviation: float = 9  # Of the log energy, where there is no spectrum.


@dataclass(frozen=True)
class ContextParameters:
    sample_seconds: float = 20 * 60  # The Gaussians are fitted on this much speech,
    least_seconds: float = 2 * 60  # and not at all on less.
    least_words: int = 5  # Different words that must have a pair of units.
    most_contexts: int = 1_000
    class_frames: float = 30  # Of the state's class, added to each context's own.
    temperature: float = 0.5  # Brings the Gaussians' log-likelihoods to about the network's scale.
    gaussian_share: float = 0.5
    slack_seconds: float = 0.3  # By which the second pass may extend a word at each end.


@dataclass(frozen=True)
class EdgeParameters:
    shortest_pause_seconds: float = 0.05  # Neighbours with less between them share an edge.
    # Sounds decay more slowly than they begin, so a change is heard late: this much on speech with exact times.
    lag_seconds: float = 0.005
    wide_lag_seconds: float = 0.0025  # Of a wide network.
    longest_fade_seconds: float = 0.1
    fade_context_seconds: float = 0.35  # On each side of the edge, for the word's peak and the pause's floor.
    fade_smoothing_frames: int = 3
    # Shares of the drop in log energy from the peak to the floor.
    still_loud_share: float = 0.35
    ripple_share: float = 0.1


@dataclass(frozen=True)
class PauseEdgeParameters:
    """The evidence for the landmark at a pause. A step of the spectrum is loud if it passes both levels."""

    spread_seconds: float
    slope_power: float
    loudness_weight: float
    below_peak_db: float
    above_floor_db: float


@dataclass(frozen=True)
class LandmarkParameters:
    excerpt_seconds: float = 30  # Of a long recording, whose edges share a peak and a floor.
    margin_seconds: float = 1
    peak_percentile: float = 99
    floor_percentile: float = 5
    digital_silence_db: float = 90  # Below the loudest step. It says nothing about the floor.
    range_db: float = 50  # What changes further below the peak is not heard.

    join_shift_seconds: float = 0.002
    join_spread_seconds: float = 0.012  # Wider priors do harm.
    join_power: float = 2.5
    change_seconds: float = 0.01  # On each side of a candidate.
    sound_seconds: float = 0.03  # On each side of the old edge, for the direction of the change.
    directed_share: float = 0.75
    level_weight: float = 0.5  # Of a change in level, beside one in the spectrum's shape.
    least_change_db: float = 0.9

    level_seconds: float = 0.0125  # Longer than a pitch period. An odd number of steps.
    rise_seconds: float = 0.02
    least_slope_db: float = 0.4
    softness_db: float = 6
    start_shift_seconds: float = 0.005  # A frame hears a word coming, so a start after a pause tends to be early.
    # From the floor to the peak. Noise hides a word's soft beginning, so there the level rises late.
    noisy_range_db: float = 25
    clean_range_db: float = 45
    start: PauseEdgeParameters = PauseEdgeParameters(
        spread_seconds=0.015, slope_power=2, loudness_weight=0.3, below_peak_db=40, above_floor_db=6
    )
    # A word fades more slowly than it begins, so its end has no sharp landmark.
    end: PauseEdgeParameters = PauseEdgeParameters(
        spread_seconds=0.02, slope_power=1, loudness_weight=0.1, below_peak_db=45, above_floor_db=0
    )


@dataclass(frozen=True)
class ConfidenceParameters:
    least_sure: float = LEAST_SURE  # A word with less makes its line doubtful.
    most_deficit: float = 0.2  # Of a line's words, against the LLR that the network expects.
    weights: Mapping[str, float] = field(default_factory=lambda: _CONFIDENCE_WEIGHTS)


@dataclass(frozen=True)
class LineParameters:
    longest_seconds: float = 30  # A longer line is divided,
    shortest_seconds: float = 4  # into lines of this much.
    margin_seconds: float = 0.25
    unexplained_seconds: float = 1.5  # Of sound between two lines, for it to be named.
    shortest_remark_seconds: float = 0.3  # The same, if it is as loud as the words.
    touching_seconds: float = 0.4  # Unwritten speech that is this near to a line belongs to it.
    bridged_seconds: float = 1.5  # A pause that does not end a stretch.
    shortest_unwritten_seconds: float = 0.04  # That the words' final times leave of it.
    longest_comment_seconds: float = 8  # Between the words around it.


@dataclass(frozen=True)
class PathParameters:
    """What the path through a long recording pays, in nats, and how widely it is sought."""

    pause: float = 0.5
    garbage: float = 24
    garbage_between_lines: float = 18
    garbage_margin: float = 0.25  # By which the garbage state scores below random text, on each step.
    skipped_letter: float = 3  # Inside a word that is said.
    unsaid_letter: float = 0.4  # Of the words that a garbage state passes over.
    outside_window: float = 0.2  # For each step that a word holds outside its window.
    band_states: int = 16_000


@dataclass(frozen=True)
class PlacementParameters:
    step_seconds: float = 0.03  # A unit has one state, and holds at least one step.
    cmvn_stride_steps: int = 32
    cmvn_context_steps: int = 64  # On each side.
    block_strides: int = 32  # What the network hears at once.
    prior_steps: int = 300
    local_prior_share: float = 0.8
    least_ratio: float = 0.05  # A letter that is silent, or said in another way, must not cost too much.
    scale: float = 0.6
    least_faint_talk_seconds: float = 0.5  # Under words, for there to be a faint speaker.
    loud_pause: float = 5  # Below the garbage state, for speech that is not faint at all.
    faint_word: float = 0.4  # On each step, so that cross-talk attracts no words.
    unknown_margin: float = 0.1  # Below the garbage state, so that no number or tag swallows untranscribed speech.
    parting_pause_seconds: float = 1  # No word reaches across a pause that was left out and is this long.
    parting_pause_cost: float = 20
    hint_slack_seconds: float = 1.5  # Around the times of a line.
    path: PathParameters = PathParameters()
    untranscribed_seconds: float = 1.5  # Several stretches of this length call for a coarse path.
    coarse_path: PathParameters = PathParameters(garbage=240, garbage_between_lines=180)
    coarse_slack_seconds: float = 4  # The coarse path stretches words over short untranscribed speech.
    # What a text must gain over its words in reverse, to be learnt from.
    tested_words: int = 500
    least_advantage: float = 0.07  # For each unit,
    chance_advantage: float = 2  # and for the root of their number.


@dataclass(frozen=True)
class ChunkParameters:
    long_pause_seconds: float = 3.2  # It is always cut.
    line_pause_seconds: float = 0.15  # Between two lines.
    pause_seconds: float = 0.7  # Inside a long line. Each cut fixes the rough place of its words, so few are better.
    longest_line_seconds: float = 15.0
    shortest_seconds: float = 1.0
    margin_seconds: float = 0.8  # Kept before a chunk's first word and after its last.
    most_passed_units: int = 15
    spoiling_pause_seconds: float = 5  # An utterance with such a pause is cut into chunks too.
    spoiling_faint_seconds: float = 5  # So is one with this much silence and cross-talk inside it.
    least_placed_share: float = 0.3  # Of the words, for training to use the chunks.


@dataclass(frozen=True)
class SectionParameters:
    """For judging a long recording."""

    seconds: float = 30
    reach_seconds: float = 8  # Of the audio that is heard beside a chunk.
    slack_seconds: float = 12  # By which a word may leave its rough place,
    timed_slack_seconds: float = 1.5  # and one whose line has times.
    # Of a run of words without a place, the judge is asked about so many: from always, to where there is room.
    unplaced_words: tuple[int, int] = (15, 300)
    shortest_word_seconds: float = 0.1


@dataclass(frozen=True)
class SpellingParameters:
    """For learning from the audio what a spelling's letters sound like."""

    sample_seconds: float = 3 * 60
    rounds: int = 8
    open_share: float = 0.3  # Of a letter's first mixture, which is spread over all phones.
    # A rule must rest on this much, or it would learn a transcript's mistakes.
    least_letters: int = 8
    least_words: int = 4
    least_gain: float = 1.5  # In LLR on each frame, over the sound that it replaces.
    # Of all letters. A spelling with fewer faults stays, so that its files get the same times alone and in a batch.
    least_changed_share: float = 0.03


@dataclass(frozen=True)
class TopologyParameters:
    """Fast speech and silent letters need few states and cheap skips. In slow speech, those let words shrink."""

    fast_unit_seconds: float = 0.072
    fast_states: int = 3
    fast_skip_weight: float = 0.2
    slow_unit_seconds: float = 0.088
    slow_states: int = 4
    slow_skip_weight: float = 0.001
    phone_skip_weight: float = 0.02  # A phone model must suit speech of any rate.
    sample_utterances: int = 300  # On which the speaking rate is measured.


@dataclass(frozen=True)
class FlatStartParameters:
    sample_seconds: float = 40 * 60  # Bounds its time; one Gaussian a state needs little speech.
    batch_utterances: int = 16
    # Acoustic scales. Frames are far from independent, and a low scale keeps early guesses open.
    first_scale: float = 0.02
    last_scale: float = 0.2
    projected_last_scale: float = 0.12  # With a pretrained encoder, the Gaussians have more columns.
    quiet_share: float = 0.1  # Of each utterance's frames, which the pause starts from.


@dataclass(frozen=True)
class SmallCorpusParameters:
    """A narrow network soon memorises a very small corpus, so it is trained gently."""

    below_seconds: float = 2 * 60
    learning_rate_share: float = 1 / 3  # Of the settings' rate, also where another model is adapted to so little.
    least_dropout: float = 0.2


@dataclass(frozen=True)
class TyingParameters:
    most_untied_units: int = 200
    classes: int = 256
    clustering_rounds: int = 4
    hearings: int = 5  # Of each unit, where the corpus has so many, before its states are tied.


@dataclass(frozen=True)
class TrainingParameters:
    # The Gaussians give the targets at first. From random weights, the network's own posteriors collapse.
    gaussian_epochs: int = 3
    least_gaussian_share: float = 0.12  # Of all steps.
    most_gaussian_share: float = 0.75
    momentum: float = 0.95  # Of the running class prior and the running LLR.
    trusted_llr_share: float = 0.5  # Of the running LLR. An utterance below it trains nothing.
    # Of the median utterance's words, the share that the judge calls unsaid. With more, it cannot read the text.
    most_unsaid_to_screen: float = 0.25
    most_unsaid_to_judge: float = 0.05  # For the built-in model to stay the judge of one that is trained from scratch.
    spelt_out_one_in: int = 10  # Words that ignore the lexicon, which trains letters for the words that it lacks.
    known_units_share: float = 0.7  # A model to adapt needs no flat start if it knows this much of the text.
    calibration_seconds: float = 5 * 60  # The typical LLR is measured on this much.
    least_typical_llr: float = 0.05
    # With less than these, the user is warned.
    enough_minutes: int = 4
    enough_lexicon_percent: float = 50


@dataclass(frozen=True)
class TeacherParameters:
    """For the narrow network whose alignments a new wide one learns from."""

    kernels: tuple[int, ...] = (3, 3, 1)
    most_width: int = 192
    dropout: float = 0.05
    epochs: int = 36
    learning_rate: float = 0.003
    noise: float = 0.3
    most_warp: float = 0.1


@dataclass(frozen=True)
class PacingParameters:
    """Most corpora are read speech with silence around it. Talk is faster, hesitates, and may be cut off."""

    speeds: tuple[float, float] = (0.85, 1.4)
    cropped_share: float = 0.6  # Of the utterances' starts and ends.
    longest_crop_seconds: float = 1
    longest_crop_share: float = 0.2
    seconds_a_hesitation: float = 6
    hesitation_seconds: tuple[float, float] = (0.1, 0.6)  # By which a loud sound is drawn out.
    wavering_frames: float = 1  # The standard deviation of its place meanwhile.
    loud_level: float = 0.3  # In normalised log energy.


@dataclass(frozen=True)
class DistillationParameters:
    pacing: PacingParameters = PacingParameters()
    quiet_level: float = -0.3  # In normalised log energy. A gap below it teaches a pause, even if it is a breath.


@dataclass(frozen=True)
class FineTuningParameters:
    least_seconds: float = 4 * 60  # On less speech, the model stays as it is.
    planned_seconds: float = 60 * 60  # Of speech, over all epochs.
    fewest_epochs: int = 3
    gaussian_rounds: int = 3
    # A corpus is easy if the judge hears most of its utterances clearly, and finds mismatches in few.
    easy_clear_share: float = 0.75
    easy_mismatched_share: float = 0.1
    easy_planned_seconds: float = 15 * 60
    easy_learning_rate_factor: float = 1.5


@dataclass(frozen=True)
class SettlingParameters:
    sample_seconds: float = 3 * 60  # Of speech, whose edges are watched.
    longest_move_ms: float = 100
    epochs: int = 2  # Their mean decides.
    # The learning rate must have fallen by the end, so a corpus gets no more epochs than its size calls for.
    planned_seconds: float = 280 * 60  # Of speech, over all epochs.
    fewest_planned_epochs: int = 14


@dataclass(frozen=True)
class AdaptationParameters:
    """For fitting the boundary adaptation. Its features are fixed, since stored weights depend on them."""

    target_seconds: float = 0.007  # How exactly a user places an edge.
    shared_penalty: float = 6.0
    penalty: float = 25.0  # For the weights of a kind of edge, a manner or a unit.
    tolerance_percentile: float = 10  # Of a user's moves. An edge that was left is taken to be nearer than that.
    tolerance_seconds: tuple[float, float] = (0.003, 0.05)
    tolerance_softness_seconds: float = 0.002
    folds: int = 10
    least_edges: int = 60  # With fewer, cross-validation cannot tell a gain from luck.
    most_edges: int = 4_000


@dataclass(frozen=True)
class Parameters:
    # Word timing.
    graph: GraphParameters = GraphParameters()
    scores: ScoreParameters = ScoreParameters()
    judge: JudgeParameters = JudgeParameters()
    faintness: FaintnessParameters = FaintnessParameters()
    contexts: ContextParameters = ContextParameters()
    edges: EdgeParameters = EdgeParameters()
    landmarks: LandmarkParameters = LandmarkParameters()
    confidence: ConfidenceParameters = ConfidenceParameters()
    lines: LineParameters = LineParameters()
    spelling: SpellingParameters = SpellingParameters()
    # Long recordings.
    placement: PlacementParameters = PlacementParameters()
    chunks: ChunkParameters = ChunkParameters()
    sections: SectionParameters = SectionParameters()
    # Training.
    topology: TopologyParameters = TopologyParameters()
    flat_start: FlatStartParameters = FlatStartParameters()
    small_corpus: SmallCorpusParameters = SmallCorpusParameters()
    tying: TyingParameters = TyingParameters()
    training: TrainingParameters = TrainingParameters()
    teacher: TeacherParameters = TeacherParameters()
    distillation: DistillationParameters = DistillationParameters()
    fine_tuning: FineTuningParameters = FineTuningParameters()
    settling: SettlingParameters = SettlingParameters()
    adaptation: AdaptationParameters = AdaptationParameters()
