"""A rule for import-linter. Its own `acyclic_siblings` does not see a cycle through `__init__`."""

import graphlib

from importlinter import Contract, ContractCheck, output


class NoFileCycles(Contract):
    """Every import counts: those inside a function, and those for type checkers too."""

    def check(self, graph, verbose):
        imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
        try:
            graphlib.TopologicalSorter(imports).prepare()
        except graphlib.CycleError as error:
            return ContractCheck(kept=False, metadata={"cycle": error.args[1][::-1]})
        return ContractCheck(kept=True)

    def render_broken_contract(self, check):
        output.print_error(" -> ".join(check.metadata["cycle"]))
