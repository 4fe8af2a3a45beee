"""A derivative as a function in its own right, which is how it gets derivatives of its own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ._compile import Job
from ._errors import Refusal
from ._kernel import Kernel, Mode
from ._parameter import GIVEN_ARRAYS, INPUTS, Parameter, Role
from ._signature import Signature


@dataclass(frozen=True)
class Derived:
    """The operands of a mode's entry are among its arguments, and that entry's answers among its outputs."""

    kernel: Kernel
    operands: Sequence[int]
    """For each of its arguments, which operand that is."""
    answers: Sequence[int]
    """For each answer, which of its outputs that is."""

    def arguments(self, operands: Sequence[Any]) -> list[Any]:
        return [operands[place] for place in self.operands]


def derive(kernel: Kernel, job: Job, mode: Mode) -> Derived:
    if job.suffix != ".so":
        raise Refusal(f"`{kernel.name}` is a kernel, so it has first derivatives only")
    kernel.require(mode)
    signature, entry, job = kernel.signature, kernel.entries[mode], job.with_options(f"--through={mode}")
    product = job.fetch()
    parameters: list[Parameter] = []
    # The last slot is the result's, if there is one.
    for place, (slot, compiled) in enumerate(zip(entry.slots, product.description["parameters"])):
        parameter, is_seed = slot.parameter, slot.operand is not None
        if place in entry.places.values():
            roles = (Role.INOUT, Role.OUT) if place in entry.derivatives else (Role.IN, Role.SPENT)
            parameter = replace(parameter, name=f"{parameter.name}'{len(job.options)}", role=roles[not is_seed])
        elif parameter.role in (*INPUTS, Role.OUT):
            parameter = replace(parameter, role=Role.IN if is_seed else Role.SPENT)
        is_written = compiled["is_written"] or (compiled["is_pointer"] and parameter.role not in GIVEN_ARRAYS)
        parameters.append(replace(parameter, is_written=is_written, is_pointer=compiled["is_pointer"]))
    derived = Signature(parameters, product.description["result"], signature.order)
    sizes = [argument.name for argument in signature.arguments]
    operands = [
        sizes.index(argument.name) if argument.role == Role.SIZE else entry.slots[parameters.index(argument)].operand
        for argument in derived.arguments
    ]
    name = f"{kernel.name}_{mode}"
    made = Kernel(name, derived, product.library, product.description["refused_mode"], job, kernel.callbacks)
    answers = [derived.outputs.index(parameters[place]) for place in entry.answers]
    return Derived(made, [operand for operand in operands if operand is not None], answers)
