"""The docstrings are the reference: each public name has one, it names every parameter, and its example runs."""

import doctest
import enum
import importlib
import inspect
import re
from functools import cached_property

import pytest
from matplotlib import pyplot

PUBLIC = {
    f"{package}.{name}": thing
    for package in ("d2dopt", "d2dopt.datasets", "d2dopt.learned", "d2dopt.plot")
    for name in importlib.import_module(package).__all__
    if not inspect.ismodule(thing := getattr(importlib.import_module(package), name))
}


def members(thing):
    """The public methods and properties that a class itself defines."""
    kinds = (property, cached_property, classmethod, staticmethod, type(members))
    defined = vars(thing).items() if inspect.isclass(thing) else ()
    return {name: getattr(thing, name) for name, one in defined if isinstance(one, kinds) and not name.startswith("_")}


def undocumented_parameters(thing):
    if inspect.isclass(thing) and issubclass(thing, (Exception, enum.Enum)):
        return []
    sections = re.findall(r"^(?:Parameters|Attributes)\n-+\n(.*?)(?=^\w+\n-+$|\Z)", inspect.getdoc(thing), re.M | re.S)
    listed = set(re.findall(r"\w+", " ".join(re.findall(r"^(\S.*?)(?: :|$)", "".join(sections), re.M))))
    return [name for name in inspect.signature(thing).parameters if name not in listed | {"self"}]


@pytest.mark.parametrize("name", PUBLIC)
def test_reference_is_complete(name):
    thing = PUBLIC[name]
    assert ">>> " in inspect.getdoc(thing)
    assert undocumented_parameters(thing) == []
    if inspect.isfunction(thing) and inspect.signature(thing).return_annotation not in (None, "None"):
        assert "\nReturns\n---" in inspect.getdoc(thing)
    assert [member for member, one in members(thing).items() if not one.__doc__] == []
    constructors = [one for one in members(thing).values() if inspect.ismethod(one)]
    assert [missing for one in constructors for missing in undocumented_parameters(one)] == []


@pytest.mark.parametrize("name", PUBLIC)
def test_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for one in (PUBLIC[name], *members(PUBLIC[name]).values()):
        runner.run(doctest.DocTestParser().get_doctest(inspect.getdoc(one) or "", {}, name, None, None))
    pyplot.close("all")
    assert runner.failures == 0
