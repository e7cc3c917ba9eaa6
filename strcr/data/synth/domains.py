"""The generator's settings, one dataclass a stage, and the two domains made of them.

A bare noun is a probability. A `Range` is drawn from uniformly. Lengths are in cap heights (the height
of a capital H), angles in degrees, and colour differences in grey levels out of 255.
"""

from dataclasses import dataclass
from typing import Literal

DomainName = Literal["synthetic", "simulated"]
Form = Literal["word", "phrase", "line", "field", "code", "plate", "foreign", "blank"]
Range = tuple[float, float]


@dataclass(frozen=True)
class Text:
    form: Form = "word"  # the others fall back to a word where the charset or max_length rules them out
    # Dictionary words take the share that these four leave.
    number: float = 0.07
    random_letters: float = 0.07
    invented_name: float = 0.12
    compound: float = 0.02
    punctuation: float = 0.06
    # Words of one length are drawn in proportion to frequency ** frequency_power.
    frequency_power: float = 0.55
    # Weights of the lengths 1, 2, 3 and so on.
    length_weights: tuple[float, ...] = (2, 7, 13, 18, 16, 14, 11, 8, 5, 3, 1.5, 0.8, 0.4, 0.2, 0.1)
    upper: float = 0.55
    title: float = 0.25
    # Script faces are seldom set in capitals: the chance that such a word turns to title case.
    script_avoids_upper: float = 0.8
    # With another charset, max_length or word list, these come first: every character and length is seen.
    any_characters: float = 0.1
    long_text: float = 0.03  # half of max_length or more
    two_words: float = 0.06  # where the charset has a space
    # Forms that the charset lacks. Their label is the plain character.
    accent: float = 0.0  # for each vowel
    long_s: float = 0.0  # for each s inside a word
    emblem: float = 0.0  # for each space or hyphen, as between the groups of a plate


@dataclass(frozen=True)
class Faces:
    """Weights of the kinds of face."""

    sans: float = 0.61
    serif: float = 0.25
    script: float = 0.06
    display: float = 0.08
    poster: float = 0.0
    hand: float = 0.0
    mono: float = 0.0
    blackletter: float = 0.0
    fraktur: float = 0.0


@dataclass(frozen=True)
class Layout:
    spacing: Range = (-0.05, 0.08)
    wide: float = 0.12
    wide_spacing: Range = (0.1, 0.55)
    large_initial: float = 0.05
    large_initial_scale: Range = (1.15, 1.45)
    line_above: float = 0.17
    line_below: float = 0.17
    line_gap: Range = (0.08, 0.32)
    adjacent_word: float = 0.15  # on each side
    word_gap: Range = (0.26, 0.5)
    sign_edge: float = 0.25
    sign_edge_gap: Range = (0.05, 0.28)
    outline: float = 0.1
    outline_width: Range = (0.03, 0.09)
    shadow: float = 0.1
    shadow_offset: Range = (0.04, 0.13)
    room: float = 1.0  # how far the sign reaches beyond the word, against the usual
    space_scale: Range | None = None  # of the face's own space
    small_neighbours: float = 0.0  # the lines above and below are in smaller type
    frame: float = 0.0  # a rule on every side, as on a plate
    frame_gap: Range = (0.12, 0.45)
    dots: float = 0.0  # as by a dot-matrix or till printer
    unsteady: float = 0.0  # each letter has its own size and baseline
    reweighted: float = 0.0  # strokes are thicker or thinner than the face's
    worn: float = 0.0  # ragged, broken strokes
    hollow: float = 0.0


@dataclass(frozen=True)
class Geometry:
    stretch: Range = (0.75, 1.15)
    level_rotation: float = 0.8  # standard deviation, for words that are not tilted
    tilt: float = 0.33
    tilt_rotation: float = 7.0  # standard deviation
    tilt_rise: float = 1.5  # the most that one end rises above the other
    steep: float = 0.02
    steep_rotation: Range = (15, 40)
    slant: float = 0.3
    slant_shear: Range = (-0.3, 0.35)
    perspective: float = 0.25
    perspective_strength: Range = (-0.25, 0.25)
    foreshortening: Range = (0.55, 1.0)
    arc: float = 0.06
    arc_angle: Range = (25, 130)
    arc_min_radius: float = 1.8
    wave: float = 0.0
    wave_height: Range = (0.06, 0.18)
    wave_length: Range = (2.5, 6.0)
    # Each side draws its own margin around the ink; a negative one clips it.
    margin_x: Range = (-0.03, 0.25)
    margin_y: Range = (-0.02, 0.2)
    loose: float = 0.35
    loose_margin_x: Range = (0.0, 0.5)
    loose_margin_y: Range = (0.05, 0.42)


@dataclass(frozen=True)
class Paint:
    dark_ink: float = 0.52
    contrast: Range = (75, 235)
    faint: float = 0.22
    faint_contrast: Range = (32, 75)
    vivid_background: float = 0.35
    vivid_ink: float = 0.28
    vivid_chroma: Range = (50, 190)
    muted_chroma: Range = (0, 28)
    photo: float = 0.15
    texture: float = 0.15
    own_photo: float = 0.8  # takes the place of `photo` where the user gives backgrounds
    # Strengths are shares of the contrast, so that no pattern drowns the ink.
    background_strength: Range = (0.1, 0.45)
    textured_ink: float = 0.1
    ink_texture_strength: Range = (0.1, 0.35)
    stripes: float = 0.0
    stripe_strength: Range = (0.08, 0.25)
    scratches: float = 0.02
    glare: float = 0.02
    glare_strength: Range = (0.25, 0.65)
    uneven_light: float = 0.5
    light_strength: Range = (0.04, 0.3)


@dataclass(frozen=True)
class Camera:
    # A poor shot is defocused, shaken or small; the others are only softened a little.
    poor: float = 0.4
    soft_blur: Range = (0.0, 0.03)
    poor_blur: Range = (0.03, 0.085)
    blur_per_stroke: float = 0.65  # thin faces wash out sooner: the most blur, in stroke widths
    motion: float = 0.25  # of poor shots
    motion_length: Range = (0.1, 0.28)
    low_resolution: float = 0.6  # of poor shots
    low_resolution_pixels: Range = (8, 15)  # to a cap height
    pixelation: float = 0.0  # of small shots
    sharpen: float = 0.2
    sharpen_amount: Range = (0.4, 1.4)
    noise: Range = (0.0, 0.05)  # standard deviation, as a share of the contrast
    jpeg: float = 0.25
    jpeg_quality: Range = (35, 85)


@dataclass(frozen=True)
class Domain:
    name: DomainName  # picks the set of faces and the random stream
    text: Text = Text()
    faces: Faces = Faces()
    layout: Layout = Layout()
    geometry: Geometry = Geometry()
    paint: Paint = Paint()
    camera: Camera = Camera()
    parts: tuple[
        tuple[float, "Domain"], ...
    ] = ()  # a mixture: each crop is of one of these, by their weights


DOMAINS: dict[DomainName, Domain] = {
    "synthetic": Domain("synthetic"),
    "simulated": Domain(
        "simulated",
        faces=Faces(sans=0.4, serif=0.3, script=0.15, display=0.15),
        geometry=Geometry(wave=0.6, arc=0.0, steep=0.0, tilt=0.2),
        paint=Paint(
            faint=0.05,
            vivid_background=0.7,
            vivid_ink=0.6,
            texture=0.4,
            textured_ink=0.6,
            ink_texture_strength=(0.3, 0.65),
            stripes=0.5,
            scratches=0.45,
            glare=0.3,
        ),
        camera=Camera(
            poor=0.3,
            poor_blur=(0.0, 0.02),
            motion=0.0,
            low_resolution=1.0,
            low_resolution_pixels=(10, 16),
            pixelation=1.0,
            noise=(0.02, 0.1),
        ),
    ),
}

# The synthetic domain with `rendering=harsh`: more of what a model trained on the plain one misreads.
HARSH = Domain(
    "synthetic",
    text=Text(frequency_power=0.7, invented_name=0.1, random_letters=0.05, punctuation=0.05),
    layout=Layout(
        spacing=(-0.07, 0.08),
        line_above=0.25,
        line_below=0.25,
        adjacent_word=0.22,
        outline=0.17,
        shadow=0.16,
        sign_edge=0.38,
    ),
    geometry=Geometry(
        arc=0.16,
        arc_angle=(20, 120),
        steep=0.07,
        steep_rotation=(15, 50),
        tilt=0.4,
        tilt_rise=2.0,
        slant=0.35,
    ),
    paint=Paint(
        photo=0.25,
        background_strength=(0.1, 0.6),
        textured_ink=0.22,
        uneven_light=0.6,
        light_strength=(0.04, 0.45),
        glare=0.04,
    ),
    camera=Camera(
        poor=0.5,
        poor_blur=(0.04, 0.11),
        blur_per_stroke=0.8,
        low_resolution_pixels=(6.5, 13),
        noise=(0.0, 0.035),
        jpeg=0.4,
    ),
)
