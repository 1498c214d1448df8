import math
import re
from html.parser import HTMLParser

import pytest
from test_smoothing import OTHER, SAM, TEXT

import ngramkit
from ngramkit.smoothing.methods import METHODS


@pytest.mark.parametrize("name", METHODS)
def test_each_working_multiplies_out_to_its_factor(name):
    model = ngramkit.train(TEXT, 3, name)
    for line in TEXT[:5] + OTHER:
        explanation = model.explain(line)
        assert explanation.log_prob == pytest.approx(model.score(line))
        for factor in explanation.factors:
            arithmetic = re.sub(r"\[.*?\]", "", factor.working).replace("0/0", "0")
            assert eval(arithmetic) == pytest.approx(10**factor.log_prob, rel=2e-3)


def test_count_ratios_survive_saving(tmp_path):
    ngramkit.train(SAM, 2, "mle").save(tmp_path / "model.ngk")
    explanation = ngramkit.load(tmp_path / "model.ngk").explain("I am Sam")
    assert [factor.working for factor in explanation.factors] == ["2/3", "2/3", "1/2", "1/2"]
    assert "product = 0.1111" in str(explanation)


def test_strictly_local_language():
    model = ngramkit.train(SAM, 2)
    assert model.explain("Sam I do not like green eggs and ham", SAM).is_strictly_local
    outside = model.explain("am I Sam zebra", ngramkit.count(SAM, 3))
    assert outside.unattested == ["<s> am", "am I", "I Sam", "Sam zebra", "zebra </s>"]
    assert outside.is_strictly_local is False
    assert model.explain("I am").is_strictly_local is None


def test_a_product_too_small_for_a_float_is_still_shown(model):
    explanation = model.explain("zebra " * 400)
    assert f"e{math.floor(explanation.log_prob)} =" in str(explanation)


def test_words_stay_text(model):
    explanation = model.explain('<script>alert(1)</script> "><img> \x1b[2J', SAM)
    assert "\x1b" not in str(explanation)
    tags, text = set(), []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.handle_data = text.append
    parser.feed(explanation._repr_html_())
    assert tags == {"div", "p", "bdi", "table", "tr", "th", "td"}
    assert "<script>alert(1)</script>" in text
