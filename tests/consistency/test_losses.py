import itertools
import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tiny import CPU, END, PAD, SPACE, TINY, UNKNOWN, crops, lively_model, plain_decode, same
from torch.testing import assert_close

from strcr.consistency.alignment import alignment_loss, confident_characters
from strcr.consistency.losses import consistency_loss, sharpen
from strcr.consistency.objective import objective
from strcr.consistency.online import Branch, Views, follow_both
from strcr.consistency.target import PseudoLabels, TargetModel, confidence_filter
from strcr.fast import accelerate
from strcr.model.network import Reading
from strcr.training.joint_batch import follow_jointly, follow_kept_jointly

KINDS = ["kl", "ce", "mse"]
FORMS = ["scatter", "covariance"]
TOKENS = torch.tensor([[5, 6, END, PAD, PAD], [7, 7, 4, 5, END], [6, END, PAD, PAD, PAD]])
STEPS = TOKENS != PAD
LENGTHS = [3, 5, 2]


def noise(*shape, seed=0):
    return 2 * torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


def supervised_loss(logits, tokens):
    return lively_model().supervised_loss(noise(len(tokens), 9, 16), logits, tokens)["supervised"]


def ctc_loss(by_column, tokens):
    model = lively_model()
    model.ctc_head = torch.nn.Identity()
    return model.supervised_loss(by_column, noise(*tokens.shape, 8), tokens)["ctc"]


def softmax(logits, temperature=1):
    powers = np.exp(logits.detach().double().numpy() / temperature)
    return powers / powers.sum(-1, keepdims=True)


def step_loss(kind, online_logits, target_logits, token):
    online, target = softmax(online_logits), softmax(target_logits, 0.4)
    if kind == "kl":
        return sum(p * math.log(p / q) for p, q in zip(target, online, strict=True))
    return -math.log(online[token]) if kind == "ce" else ((online - target) ** 2).sum()


def coral(labeled, unlabeled, form):
    """Of rows [n, d]."""
    width = labeled.shape[1]
    if form == "covariance":
        return ((np.cov(labeled.T) - np.cov(unlabeled.T)) ** 2).sum() / (4 * width**2)
    first, second = (np.cov(rows.T) * (len(rows) - 1) for rows in (labeled, unlabeled))
    return ((first - second) ** 2).sum() / (4 * width**4)


def reading_of(*words):
    """Words are lists of (token, its probability); the other classes share the rest."""
    tokens = torch.full((len(words), max(map(len, words))), PAD)
    logits = torch.zeros(*tokens.shape, 8)
    for row, word in enumerate(words):
        for step, (token, probability) in enumerate(word):
            shares = torch.full((8,), (1 - probability) / 7)
            tokens[row, step], shares[token] = token, probability
            logits[row, step] = shares.log()
    return Reading(logits, tokens, None)


def test_cross_entropy_is_the_mean_over_steps_up_to_each_end():
    logits = noise(3, 5, 8)
    each = [
        -math.log(softmax(logits[row, step])[TOKENS[row, step]])
        for row, n in enumerate(LENGTHS)
        for step in range(n)
    ]
    assert supervised_loss(logits, TOKENS).item() == pytest.approx(np.mean(each), rel=1e-5)


def test_ctc_sums_every_alignment():
    words, logits = [[5, 6], [7, 7], [6]], noise(3, 4, 8)
    total = 0
    for word, probabilities in zip(words, softmax(logits), strict=True):
        paths = [
            path
            for path in itertools.product(range(8), repeat=4)
            if [token for token, _ in itertools.groupby(path) if token != PAD] == word
        ]
        total -= math.log(sum(probabilities[range(4), path].prod() for path in paths))
    tokens = torch.tensor([[5, 6, END], [7, 7, END], [6, END, PAD]])
    assert ctc_loss(logits, tokens).item() == pytest.approx(total / 5, rel=1e-5)


def test_ctc_of_a_word_that_cannot_fit_the_columns_is_finite():
    logits = noise(1, 4, 8).requires_grad_()
    loss = ctc_loss(logits, torch.tensor([[5, 5, 5, END]]))
    loss.backward()
    assert loss.isfinite() and logits.grad.isfinite().all()


@given(st.lists(st.floats(0.01, 1), min_size=2, max_size=9), st.floats(0.1, 2))
def test_sharpening_raises_probabilities_to_one_over_the_temperature(shares, temperature):
    powers = np.array(shares) ** (1 / temperature)
    sharpened = sharpen(torch.tensor(shares).log(), temperature)
    np.testing.assert_allclose(sharpened, powers / powers.sum(), atol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_consistency_is_the_mean_over_kept_steps_times_the_confident_ratio(kind):
    online, target = noise(3, 5, 8), noise(3, 5, 8, seed=1)
    pseudo = PseudoLabels(target, TOKENS, STEPS, torch.tensor([True, False, True]), torch.tensor(2 / 3))
    each = [
        step_loss(kind, online[row, step], target[row, step], TOKENS[row, step])
        for row in (0, 2)
        for step in range(LENGTHS[row])
    ]
    assert consistency_loss(online, pseudo, kind, 0.4).item() == pytest.approx(
        np.mean(each) * 2 / 3, rel=1e-5
    )


def test_kl_stays_finite_where_the_sharpened_target_underflows():
    online = noise(3, 5, 8).requires_grad_()
    pseudo = PseudoLabels(
        100 * noise(3, 5, 8, seed=1), TOKENS, STEPS, torch.ones(3, dtype=torch.bool), torch.tensor(1.0)
    )
    loss = consistency_loss(online, pseudo, "kl", 0.1)
    loss.backward()
    assert loss.isfinite() and online.grad.isfinite().all()


@pytest.mark.parametrize("form", FORMS)
def test_coral_matches_numpy(form):
    labeled, unlabeled, mask = noise(3, 5, 6) + 3, noise(4, 3, 6, seed=1), noise(4, 3, seed=2) > -1
    expected = coral(labeled[STEPS].numpy(), unlabeled[mask].numpy(), form)
    assert alignment_loss(labeled, STEPS, unlabeled, mask, form).item() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("characters", [0, 1])
def test_coral_is_zero_when_a_domain_has_too_few_characters(form, characters):
    glimpses = noise(3, 5, 6).requires_grad_()
    loss = alignment_loss(glimpses, STEPS, glimpses, torch.arange(15).view(3, 5) < characters, form)
    loss.backward()
    assert loss == 0 and not glimpses.grad.any()


def test_alignment_takes_the_plain_characters_of_confident_crops():
    reading = reading_of([(5, 0.9), (UNKNOWN, 0.9), (6, 0.9), (END, 0.9)], [(5, 0.9), (END, 0.6)])
    chosen = confident_characters(Branch(None, reading.logits, None, reading.tokens, reading.steps), 0.6)
    assert chosen.tolist() == [[True, False, True, False], [False] * 4]


def test_confidence_multiplies_the_steps_up_to_and_including_the_end():
    reading = reading_of([(5, 0.9), (6, 0.8), (END, 0.7)], [(5, 0.9), (END, 0.5), (6, 0.2)])
    assert reading.confidence.tolist() == pytest.approx([0.504, 0.45])
    assert confidence_filter(reading, 0.5).kept.tolist() == [True, False]


def test_a_confidence_equal_to_the_threshold_is_kept():
    assert confidence_filter(reading_of([(5, 1), (END, 1)]), 1).kept.tolist() == [True]


def test_empty_and_unended_readings_are_never_kept():
    reading = reading_of([(END, 1)], [(5, 1), (6, 1), (7, 1)], [(5, 1), (6, 1), (END, 1)])
    assert confidence_filter(reading, 0).kept.tolist() == [False, False, True]


def test_a_space_does_not_end_a_pseudo_label():
    reading = reading_of([(5, 1), (SPACE, 1), (6, 0.7), (END, 1)], [(5, 1), (SPACE, 1), (6, 0.3), (END, 1)])
    pseudo = confidence_filter(reading, 0.5)
    assert pseudo.steps.all() and pseudo.kept.tolist() == [True, False]


@pytest.mark.parametrize("name", ["supervised", *KINDS, *FORMS])
def test_nothing_after_the_end_token_affects_a_loss(name):
    def loss_and_gradient(junk):
        def spoil(values):
            return torch.where(STEPS[:, :, None], values, junk * noise(3, 5, 8, seed=9))

        online, target = spoil(noise(3, 5, 8)).requires_grad_(), spoil(noise(3, 5, 8, seed=1))
        pseudo = confidence_filter(Reading(target, TOKENS.masked_fill(~STEPS, 5 * bool(junk)), None), 1e-3)
        if name == "supervised":
            loss = supervised_loss(online, TOKENS)
        elif name in KINDS:
            loss = consistency_loss(online, pseudo, name, 0.4)
        else:
            mask = confident_characters(Branch(None, online, None, pseudo.tokens, pseudo.steps), 1e-3)
            loss = alignment_loss(online, mask, target, mask, name)
        return loss, torch.autograd.grad(loss, online)[0]

    loss, gradient = loss_and_gradient(junk=50)
    assert loss > 0 and not gradient[~STEPS].any()
    assert_close((loss, gradient), loss_and_gradient(junk=0))


def test_target_averages_the_weights_and_copies_batchnorm_statistics():
    online = lively_model().train()
    target = TargetModel(online, 0.999)
    before = {name: weight.detach().double() for name, weight in online.named_parameters()}
    with torch.no_grad():
        online.encode(crops(4, seed=5))
        for weight in online.parameters():
            weight += 1
    target.update()
    target.update()
    for name, weight in target.model.named_parameters():
        assert_close(weight.double(), before[name] + 1 - 0.999**2, atol=2e-6, rtol=0)
    assert not target.read(crops(4)).logits.requires_grad
    assert_close(target.model.statistics(), online.statistics(), atol=0, rtol=0)


def views():
    return Views(crops(3, seed=1), TOKENS, crops(12), crops(12, seed=2))


def models():
    """An online model that differs from its target."""
    online = lively_model().train()
    target = TargetModel(online, 0.9)
    with torch.no_grad():
        online.decoder.cell.weight_ih += 0.1 * noise(*online.decoder.cell.weight_ih.shape)
    return online, target


@torch.no_grad()
def plain_objective(online, target, given, config):
    """The method's step, a crop at a time."""

    def sure_characters(logits, glimpses, tokens, threshold):
        sure = softmax(logits).max(1).prod() >= threshold
        return [
            glimpse.numpy() for glimpse, token in zip(glimpses, tokens, strict=True) if sure and token > END
        ]

    supervised, consistency, labeled, unlabeled, kept = [], [], [], [], 0
    for columns, row, length in zip(online.encode(given.labeled), given.tokens, LENGTHS, strict=True):
        word = row[:length].tolist()
        logits, glimpses, _ = plain_decode(online.decoder, columns, length, fed=word)
        supervised += list(-np.log(softmax(logits)[range(length), word]))
        labeled += sure_characters(logits, glimpses, word, config.alignment_labeled_threshold)
    for weak, strong in zip(target.encode(given.for_target), online.encode(given.for_online), strict=True):
        target_logits, _, word = plain_decode(target.decoder, weak, config.max_length + 1)
        fed = word if config.level == "character" else None
        logits, glimpses, _ = plain_decode(
            online.decoder, strong, len(word), fed, config.projection, stop=False
        )
        unlabeled += sure_characters(logits, glimpses, word, config.alignment_unlabeled_threshold)
        if len(word) > 1 and word[-1] == END and softmax(target_logits).max(1).prod() >= config.threshold:
            kept += 1
            steps = zip(logits, target_logits, word, strict=True)
            consistency += [step_loss(config.consistency_loss, *step) for step in steps]
    ratio = kept / len(given.for_target)
    return {
        "supervised": np.mean(supervised),
        "confident_ratio": ratio,
        "consistency": np.mean(consistency) * ratio,
        "alignment": coral(np.array(labeled), np.array(unlabeled), config.alignment_form),
    }


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"consistency_loss": "ce"},
        {"consistency_loss": "mse"},
        {"level": "sequence"},
        {"projection": False},
        {"level": "sequence", "projection": False},
        {"alignment_form": "scatter"},
        {"alignment_unlabeled_threshold": 0.05},
    ],
    ids=str,
)
@pytest.mark.parametrize("fast", [False, True])
def test_objective_matches_the_method_worked_crop_by_crop(settings, fast):
    online, target = models()
    if fast:
        accelerate(online, CPU), accelerate(target.model, CPU)
    threshold = target.read(crops(12)).confidence.quantile(0.5).item()
    config = TINY.replace(
        threshold=threshold, consistency_weight=0.7, alignment_weight=30, ctc_weight=0.2, **settings
    )
    terms = {name: term.item() for name, term in objective(online, target, views(), config).items()}
    expected = plain_objective(online, target.model, views(), config)
    assert 0 < expected["confident_ratio"] < 1
    assert {name: terms[name] for name in expected} == pytest.approx(expected, rel=1e-3)
    weighted = 0.7 * expected["consistency"] + 30 * expected["alignment"] + 0.2 * terms["ctc"]
    assert terms["loss"] == pytest.approx(expected["supervised"] + weighted, rel=1e-4)


@pytest.mark.parametrize("share_dropped", [0.5, 1])
@pytest.mark.parametrize("jointly", [follow_jointly, follow_kept_jointly])
def test_a_joint_batch_leaves_the_consistency_loss_as_it_is(share_dropped, jointly):
    online, target = models()
    online.eval()  # BatchNorm statistics are the one thing that a joint batch changes
    config = TINY.replace(threshold=target.read(crops(12)).confidence.quantile(share_dropped).item() + 1e-6)
    apart, joint = (
        objective(online, target, views(), config, online_pass) for online_pass in (follow_both, jointly)
    )
    assert (apart["consistency"] > 0) == (share_dropped < 1)
    for name in ("supervised", "consistency", "confident_ratio"):
        assert joint[name].item() == pytest.approx(apart[name].item(), rel=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_a_threshold_nothing_passes_gives_a_finite_zero_and_finite_gradients(kind):
    online, target = models()
    config = TINY.replace(
        consistency_loss=kind, threshold=1, alignment_labeled_threshold=1, alignment_unlabeled_threshold=1
    )
    terms = objective(online, target, views(), config)
    terms["loss"].backward()
    assert terms["consistency"] == terms["alignment"] == terms["confident_ratio"] == 0
    assert all(weight.grad.isfinite().all() for weight in online.parameters())
    assert not any(weight.grad.any() for weight in online.decoder.projection.parameters())


def test_only_the_online_unlabeled_branch_uses_the_projection():
    online, target = models()
    with torch.no_grad():
        before = objective(online, target, views(), TINY)
        target.model.decoder.projection[-1].bias += noise(16)
        assert same(objective(online, target, views(), TINY), before)
        online.decoder.projection[-1].bias += noise(16)
        after = objective(online, target, views(), TINY)
    assert after["supervised"] == before["supervised"] and after["ctc"] == before["ctc"]
    assert after["consistency"] != before["consistency"]


@pytest.mark.parametrize("term", ["consistency", "alignment"])
def test_unlabeled_terms_train_the_online_encoder_and_never_the_target(term):
    online, target = models()
    objective(online, target, views(), TINY)[term].backward()
    assert next(online.backbone.parameters()).grad.any()
    assert all(weight.grad is None for weight in target.model.parameters())


def test_supervised_loss_is_the_same_with_and_without_the_unlabeled_branch():
    online, target = models()
    alone = objective(online, None, Views(views().labeled, TOKENS), TINY)
    together = objective(online, target, views(), TINY)
    assert_close((alone["supervised"], alone["ctc"]), (together["supervised"], together["ctc"]))
