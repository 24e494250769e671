from html.parser import HTMLParser

import pytest
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression

import qiskit_qcnn_noise as qn
from qiskit_qcnn_noise.studies import write_report

HOSTILE = '<script>alert("$\\x$")</script>{{ 7 * 7 }}'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.addresses = [], [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.addresses += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def test_the_report_is_self_contained_and_keeps_names_as_text(results, tmp_path):
    named = results.assign(noise=HOSTILE + results["noise"].astype(str))
    write_report(named.rename(columns={"num_layers": "<i>"}), tmp_path / "page.html", title=HOSTILE)
    page = Page(tmp_path / "page.html")
    assert not {"script", "i"} & set(page.tags)
    assert {HOSTILE, HOSTILE + "0.2", "<i>"} <= set(page.texts)
    assert len(page.addresses) == 5
    assert all(address.startswith("data:image/") for address in page.addresses)
    first = results["test_loss"][:3]
    assert f"{first.mean():#.4g} ± {first.sem():.2g}" in page.texts


@pytest.mark.parametrize("values", [[-1, 1, 2], [-1]])
def test_failed_runs_are_listed(data, tmp_path, values):
    with pytest.warns(FitFailedWarning):
        results = qn.sweep(
            LogisticRegression(), {"alpha": values}, **data, n_jobs=1, progress=False
        )
    write_report(results, tmp_path / "page.html")
    assert results["error"][0] in Page(tmp_path / "page.html").texts
