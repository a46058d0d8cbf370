"""JUnit XML, which build servers show as test results."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from sim.analysis.expectations import Status
from sim.files.outputs import new_file

SIGNATURE = rb"<testsuites?[\s>]"
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class JunitCase(NamedTuple):
    suite: str
    name: str
    status: Status
    message: str = ""
    """Why it failed, or did not apply."""
    details: str = ""


def write_junit(path: Path, title: str, all_cases: Iterable[JunitCase], overwrite: bool) -> None:
    from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

    suites: dict[str, list[JunitCase]] = {}
    for case in all_cases:
        suites.setdefault(case.suite, []).append(case)
    root = Element("testsuites", _counts(title, [case for cases in suites.values() for case in cases]))
    for name, cases in suites.items():
        suite = SubElement(root, "testsuite", _counts(name, cases))
        for case in cases:
            element = SubElement(suite, "testcase", classname=_xml(name), name=_xml(case.name))
            if case.status == "failed":
                SubElement(element, "failure", message=_xml(case.message)).text = _xml(case.details)
            elif case.status == "not applicable":
                SubElement(element, "skipped", message=_xml(case.message))
    indent(root)
    with new_file(path, SIGNATURE, overwrite) as staged:
        ElementTree(root).write(staged, encoding="utf-8", xml_declaration=True)


def _counts(name: str, cases: Sequence[JunitCase]) -> dict[str, str]:
    statuses = Counter(case.status for case in cases)
    counts = {"tests": len(cases), "failures": statuses["failed"], "errors": 0, "skipped": statuses["not applicable"]}
    return {"name": _xml(name)} | {key: str(count) for key, count in counts.items()}


def _xml(text: str) -> str:
    """Escape the characters that XML has no way to write, and ElementTree lets through."""
    return _NOT_XML.sub(lambda match: ascii(match[0])[1:-1], text)
