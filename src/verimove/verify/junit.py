"""A campaign's verdicts in JUnit's XML, which CI servers show."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from verimove.io import replacing

_NOT_XML = re.compile("[^\t\n -\ud7ff\ue000-\ufffd]")


class Verdict(NamedTuple):
    name: str
    failure: str = ""  # its first line is the message


def write_report(path: Path, suite: str, verdicts: Iterable[Verdict]) -> None:
    root = ElementTree.Element("testsuites")
    cases = ElementTree.SubElement(root, "testsuite", name=suite, errors="0", skipped="0")
    for verdict in verdicts:
        name, failure = (_NOT_XML.sub("?", text) for text in verdict)
        case = ElementTree.SubElement(cases, "testcase", classname=suite, name=name)
        if failure:
            ElementTree.SubElement(case, "failure", message=failure.partition("\n")[0]).text = failure
    cases.attrib |= {"tests": str(len(cases)), "failures": str(len(cases.findall("*/failure")))}
    ElementTree.indent(root)
    with replacing(path) as stream:
        stream.write(ElementTree.tostring(root, "utf-8", xml_declaration=True))
