"""Hashing all that decides a method's numbers in a scenario, apart from what its code reads."""

import ast
import json
import platform
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from simstudy.core.arrays import Ints, Words
from simstudy.core.batch import Batch
from simstudy.core.registry import Trait
from simstudy.engine.provenance import packages
from simstudy.language.calls import Call
from simstudy.language.definitions import FunctionCall
from simstudy.language.nodes import Compare, Conditional, Constant, Elementwise, Name, Operation
from simstudy.language.program import Program
from simstudy.language.scope import Node, walk
from simstudy.language.syntax import parse
from simstudy.library.models.formulas.frame import FormulaNode
from simstudy.providers.child.digests import digest, file_digest
from simstudy.store.fingerprints import Fingerprints
from simstudy.store.snapshot import places_for, portable_config
from simstudy.streams.address import level_text, stream_keys
from simstudy.study.design import Design
from simstudy.study.model import Study
from simstudy.study.names import LEVEL_SETTINGS


@dataclass(frozen=True)
class Identity:
    """What tells whether earlier results are those of a study.

    Attributes
    ----------
    study
        The same for two runs with the same study file, data and libraries.
    recipes
        For each method, hashes of the lines that it depends on. Runs that share none of them
        share no result, which is quick to see.
    user_functions
        For each method that depends on any, the language and the name of each.
    hiding_failures
        The methods that may give an answer in a replicate where one of their calls failed.
    """

    study: str
    recipes: Mapping[str, list[str]]
    fingerprints: Fingerprints
    user_functions: Mapping[str, set[tuple[str, str]]]
    hiding_failures: frozenset[str]


def identify(design: Design) -> Identity:
    replicates = design.replicates
    hasher = _Hasher(design)
    keys = {method: hasher.keys(method) for method in design.applies}
    hashes = [digest(array.tobytes()) for array in (replicates, *keys.values())]
    hashes += sorted(measure.fingerprint for measure in design.catalogue.measures.values())
    study = _hash([portable_config(design.study), hashes])
    recipes = {method: sorted(found) for method, found in hasher.recipes.items()}
    fingerprints, hiding = Fingerprints(replicates, keys), frozenset(hasher.hiding_failures)
    return Identity(study, recipes, fingerprints, hasher.user_functions, hiding)


class _Hasher:
    def __init__(self, design: Design) -> None:
        self.design = design
        self.study = design.study
        self.recipes: dict[str, set[str]] = {method: set() for method in design.applies}
        self.user_functions: dict[str, set[tuple[str, str]]] = {}
        self.hiding_failures: set[str] = set()
        self._depends = _depends(design.study)
        self._variants = design.variants()
        self._fractional = {name for name, factor in design.factors.items() if factor.fractional}
        self._canonical = cache(lambda text: ast.dump(parse(text)))
        self._column = cache(self._hash_column)
        self._level_keys = cache(self._hash_levels)

    def keys(self, method: str) -> Ints:
        """The sum of a hash of the recipe and one of each level that it depends on."""
        keys = np.zeros(len(self.study.scenarios), np.uint64)
        for program, scenarios in self._variants:
            if len(scenarios := scenarios[self.design.applies[method][scenarios]]):
                recipe, factors = self._recipe(program, method)
                self.recipes[method].add(recipe)
                keys[scenarios] = stream_keys([recipe])[0, 0]
                for name in factors:
                    keys[scenarios] += self._level_keys(name)[scenarios]
        return keys.view(np.int64)

    def _recipe(self, program: Program, method: str) -> tuple[str, set[str]]:
        design, study, compiled = self.design, self.study, self.design.lines.methods[method]
        conditions = design.lines.conditions
        nodes = [compiled.line.node, *compiled.truth_nodes, *(line.node for line in conditions)]
        names = set(LEVEL_SETTINGS).union(*map(program.upstream, nodes))
        if study.exact:  # every draw has a say in which outcome a replicate is
            names.update(program.variables, *(v.node.names for v in program.variables.values()))
        lines = [program.variables[name] for name in sorted(names & program.variables.keys())]
        lines += conditions
        random = [(line.address, line.node) for line in [*lines, compiled.line]]
        random += [("truth", node) for node in compiled.truth_nodes]
        streams = {
            address: sorted(design.stream_factors(program, address))
            for address, node in random
            if node.draws or node.fresh
        }
        called = self._user_code(method, [*nodes, *(line.node for line in lines)], names)
        truth = study.methods[method].truth or study.truth
        truths = truth if isinstance(truth, Mapping) else {} if truth is None else {"": truth}
        recipe = {
            "environment": [packages(), platform.machine()],
            "settings": [study.seed, study.exact, study.significance, study.confidence],
            "method": [method, self._canonical(study.methods[method].value)],
            "truth": sorted((key, self._canonical(text)) for key, text in truths.items()),
            "lines": [(line.address, line.label, self._canonical(line.text)) for line in lines],
            "functions": self._functions([*nodes, *(line.node for line in lines)]),
            "order": list(program.variables) if study.exact else [],  # it numbers the outcomes
            "streams": streams,
            "data": [(name, self._column(name)) for name in sorted(names) if self._is_data(name)],
            "code": [called, study.timeout, self._depends] if called else [],
        }
        if called:  # the user's code can tell 1 from 1.0
            recipe["floats"] = sorted(names & self._fractional)
        return _hash(recipe), names.union(*streams.values()) & design.factors.keys()

    def _user_code(self, method: str, nodes: Iterable[Node], names: set[str]) -> list[Any]:
        """Note the user's functions that some nodes call, and give them with their fingerprints."""
        within = list(_within(nodes))
        called = {n.function for n in within if isinstance(n, Call) and n.function.provider}
        if called:
            self.user_functions.setdefault(method, set()).update(
                (f.provider, f.name) for f in called
            )
        if called and not all(map(_passes_failures_on, within)):
            self.hiding_failures.add(method)
        words = self._words(within, names) if called else set()
        return sorted(
            (f.provider, f.name, f.fingerprint, f.fingerprint_of and f.fingerprint_of(words))
            for f in called
        )

    def _words(self, nodes: Iterable[Node], names: set[str]) -> set[str]:
        """Those in the text that some nodes hold, or that the factors among some names do."""
        factors = (self.design.factors[name] for name in names & self.design.factors.keys())
        values = [factor.levels for factor in factors if factor.expressions is None]
        values += [node.value for node in nodes if isinstance(node, Constant)]
        return {word for text in _texts(tuple(values)) for word in re.findall(r"\w+", text)}

    def _functions(self, nodes: Iterable[Node]) -> list[Any]:
        """The study's own functions that some nodes call."""
        calls = (call for node in nodes for call in walk(node) if isinstance(call, FunctionCall))
        used = {call.definition.name: call.definition for call in calls}
        return [
            [self._canonical(own.head), list(own.steps), list(map(self._canonical, own.texts))]
            for _, own in sorted(used.items())
        ]

    def _is_data(self, name: str) -> bool:
        return name.partition(".")[0] in self.design.datasets

    def _hash_column(self, name: str) -> str:
        """The values that were loaded, which a later edit of the file cannot belie."""
        dataset, dot, column = name.partition(".")
        columns: Mapping[str, Batch] = self.design.datasets[dataset]
        if not dot:
            return _hash([(own, self._column(f"{name}.{own}")) for own in columns])
        values = columns[column]
        levels = [*values.levels, *values.label_codes]
        return _hash([digest(values.data.tobytes()), values.kind.name, levels])

    def _hash_levels(self, name: str) -> Words:
        factors = self.design.factors
        hashes = stream_keys([f"{name}={level_text(level)}" for level in factors[name].levels])
        return hashes[:, 0].take(self.study.scenarios.codes[:, list(factors).index(name)])


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Batch):
        yield from value.levels
    elif isinstance(value, tuple):
        for part in value:
            yield from _texts(part)


def _within(nodes: Iterable[Node]) -> Iterator[Node]:
    for node in nodes:
        yield node
        if isinstance(node, FormulaNode):  # its terms are not among its children
            yield from _within(n for formula in node.formulas.values() for n in formula.nodes)
        yield from _within(node.children)


def _passes_failures_on(node: Node) -> bool:
    if isinstance(node, Call):
        return not node.function.has(Trait.RESAMPLES)
    return isinstance(
        node, Compare | Conditional | Constant | Elementwise | Name | Operation | FormulaNode
    )


def _depends(study: Study) -> list[tuple[str, str | None]] | None:
    if study.code.depends is None:
        return None
    places = places_for(study)
    return [(places.of(path), file_digest(path)) for path in study.code.depended_files()]


def _hash(content: Any) -> str:
    return digest(json.dumps(content).encode())
