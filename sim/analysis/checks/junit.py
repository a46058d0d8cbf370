"""A report as JUnit XML: a suite for each scenario and one for the rules, and a case for each result."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from sim.analysis.checks.report import Report, Result
from sim.files.outputs import new_file

SIGNATURE = rb"<testsuites?[\s>]"

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write_junit(report: Report, path: Path, overwrite: bool) -> None:
    groups = defaultdict(list)
    for result in report.results:
        groups[result.group].append(result)
    root = Element("testsuites", _counts("sim check", report.results))
    for group, results in groups.items():
        suite = SubElement(root, "testsuite", _counts(group, results))
        suite.extend(map(_case, results))
    indent(root)
    with new_file(path, SIGNATURE, overwrite) as staged:
        ElementTree(root).write(staged, encoding="utf-8", xml_declaration=True)


def _counts(name: str, results: Sequence[Result]) -> dict[str, str]:
    statuses = [result.status for result in results]
    return {
        "name": _text(name),
        "tests": str(len(statuses)),
        "failures": str(statuses.count("failed")),
        "errors": "0",
        "skipped": str(statuses.count("not applicable")),
    }


def _case(result: Result) -> Element:
    case = Element("testcase", classname=_text(result.group), name=_text(result.name))
    if result.status == "failed":
        message = str(result.failures[0]) if result.failures else result.expected
        SubElement(case, "failure", message=_text(message)).text = _text("\n".join(result.explanation()))
    elif result.status == "not applicable":
        SubElement(case, "skipped", message=_text(f"not applicable: {result.tally.reason}"))
    return case


def _text(text: str) -> str:
    """XML has no way to write these characters, and ElementTree lets them through."""
    return _NOT_XML.sub(lambda match: ascii(match[0])[1:-1], text)
