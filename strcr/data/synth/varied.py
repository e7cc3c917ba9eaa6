"""The synthetic domain with `rendering=varied`: a mixture of the kinds of text that people read."""

from dataclasses import replace

from .domains import DOMAINS, HARSH, Camera, Domain, DomainName, Faces, Geometry, Layout, Paint, Text

SIGNS = replace(
    HARSH,
    text=replace(HARSH.text, number=0.06, accent=0.004),
    faces=Faces(sans=0.52, serif=0.19, script=0.045, display=0.06, poster=0.14, hand=0.035, mono=0.01),
    layout=replace(
        HARSH.layout, small_neighbours=0.3, unsteady=0.03, reweighted=0.2, worn=0.03, hollow=0.015
    ),
    geometry=replace(HARSH.geometry, stretch=(0.7, 1.25), perspective=0.3, wave=0.02),
)
PHRASES = replace(
    SIGNS,
    text=replace(SIGNS.text, form="phrase"),
    layout=replace(SIGNS.layout, space_scale=(0.8, 1.5), wide=0.05),
    geometry=Geometry(tilt_rise=0.8, steep=0.0, arc=0.04, arc_angle=(10, 45)),
    camera=Camera(),
)
FIELDS = Domain(
    "synthetic",
    text=replace(HARSH.text, form="field", upper=0.4, title=0.4),
    faces=Faces(sans=0.36, serif=0.17, script=0.0, display=0.0, mono=0.44, hand=0.03),
    layout=Layout(
        spacing=(-0.03, 0.12),
        wide=0.03,
        wide_spacing=(0.1, 0.3),
        large_initial=0.0,
        line_above=0.08,
        line_below=0.08,
        adjacent_word=0.03,
        sign_edge=0.05,
        outline=0.0,
        shadow=0.0,
        space_scale=(0.8, 1.6),
        dots=0.3,
        reweighted=0.25,
        worn=0.35,
    ),
    geometry=Geometry(
        stretch=(0.62, 1.2),
        level_rotation=0.4,
        tilt=0.1,
        tilt_rotation=2.0,
        tilt_rise=0.4,
        steep=0.0,
        slant=0.05,
        perspective=0.05,
        foreshortening=(0.85, 1.0),
        arc=0.0,
        margin_x=(0.0, 0.4),
        margin_y=(0.0, 0.3),
        loose=0.25,
        loose_margin_x=(0.2, 1.6),
        loose_margin_y=(0.15, 0.8),
    ),
    paint=Paint(
        dark_ink=0.9,
        contrast=(110, 255),
        faint=0.12,
        vivid_background=0.05,
        vivid_ink=0.08,
        photo=0.0,
        texture=0.15,
        background_strength=(0.05, 0.25),
        textured_ink=0.3,
        ink_texture_strength=(0.1, 0.45),
        uneven_light=0.25,
    ),
    camera=Camera(poor=0.2, poor_blur=(0.03, 0.06), low_resolution_pixels=(9, 15), noise=(0.0, 0.03)),
)
LINES = replace(
    FIELDS,
    text=replace(FIELDS.text, form="line", upper=0.12, title=0.12, punctuation=0.16, random_letters=0.02),
    faces=Faces(sans=0.42, serif=0.3, script=0.01, display=0.0, mono=0.17, hand=0.1),
    layout=replace(FIELDS.layout, dots=0.08, worn=0.2),
    geometry=replace(FIELDS.geometry, stretch=(0.8, 1.15)),
)
CODES = Domain(
    "synthetic",
    text=Text(form="code"),
    faces=Faces(sans=0.66, serif=0.08, script=0.0, display=0.0, mono=0.2, hand=0.02, poster=0.04),
    layout=Layout(
        wide=0.3,
        wide_spacing=(0.1, 0.45),
        large_initial=0.0,
        line_above=0.03,
        line_below=0.03,
        adjacent_word=0.03,
        outline=0.0,
        shadow=0.02,
        dots=0.06,
        reweighted=0.3,
        worn=0.15,
    ),
    geometry=Geometry(stretch=(0.6, 1.7), tilt=0.2, tilt_rise=0.6, steep=0.0, arc=0.0, margin_y=(-0.12, 0.2)),
    paint=replace(HARSH.paint, dark_ink=0.8, photo=0.05, glare=0.08),
    camera=HARSH.camera,
)
PLATES = replace(
    CODES,
    text=Text(form="plate", emblem=0.35),
    faces=Faces(sans=0.72, serif=0.0, script=0.0, display=0.0, mono=0.24, poster=0.04),
    layout=replace(
        CODES.layout,
        wide=0.1,
        wide_spacing=(0.1, 0.2),
        line_below=0.4,
        line_above=0.15,
        line_gap=(0.06, 0.16),
        small_neighbours=1.0,
        adjacent_word=0.0,
        room=2.5,
        frame=0.9,
        dots=0.0,
        space_scale=(0.6, 1.2),
    ),
    geometry=replace(
        CODES.geometry,
        stretch=(0.6, 1.25),
        tilt=0.4,
        tilt_rotation=4.0,
        margin_x=(0.1, 0.7),
        margin_y=(0.1, 0.5),
        loose=0.55,
        loose_margin_x=(0.4, 1.8),
        loose_margin_y=(0.25, 0.85),
    ),
)
OLD_PRINT = replace(
    FIELDS,
    text=replace(
        HARSH.text, form="foreign", upper=0.0, title=0.4, punctuation=0.15, accent=0.08, long_s=0.85
    ),
    faces=Faces(sans=0.0, serif=0.06, script=0.0, display=0.0, blackletter=0.16, fraktur=0.78),
    layout=replace(FIELDS.layout, spacing=(-0.05, 0.05), wide=0.06, dots=0.0, reweighted=0.5, worn=0.6),
    geometry=replace(FIELDS.geometry, stretch=(0.78, 1.2), loose=0.08),
)
BLANKS = replace(
    SIGNS,
    text=Text(form="blank"),
    layout=Layout(sign_edge=0.3, line_above=0.0, line_below=0.0, adjacent_word=0.0),
    paint=replace(
        HARSH.paint, photo=0.4, texture=0.2, background_strength=(0.1, 1.5), stripes=0.1, scratches=0.15
    ),
    camera=Camera(noise=(0.0, 0.12)),
)
VARIED = Domain(
    "synthetic",
    text=SIGNS.text,
    parts=(
        (0.62, SIGNS),
        (0.035, PHRASES),
        (0.11, FIELDS),
        (0.04, LINES),
        (0.075, CODES),
        (0.05, PLATES),
        (0.06, OLD_PRINT),
        (0.01, BLANKS),
    ),
)


def domain_named(name: DomainName, rendering: str) -> Domain:
    return (
        {"harsh": HARSH, "varied": VARIED}.get(rendering, DOMAINS[name])
        if name == "synthetic"
        else DOMAINS[name]
    )
