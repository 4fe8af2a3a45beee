"""Makes a function of a residual and a solver, by C code that calls `__adjoin_implicit`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import _parameter
from ._callbacks import Handler, assign, c_type, view
from ._errors import SignatureError
from ._parameter import GIVEN_ARRAYS, Declaration, Parameter, Role
from ._signature import Signature, as_size


def _ends(signature: Signature) -> tuple[Parameter, Parameter]:
    unknown, outputs = signature.inputs[0], signature.outputs
    if len(outputs) != 1 or outputs[0].role != Role.OUT or outputs[0] is signature.result:
        raise SignatureError("a residual has one output, which is declared as out")
    same_shape = list(map(str, unknown.shape)) == list(map(str, outputs[0].shape))
    if not same_shape or unknown.dtype != np.float64 or outputs[0].dtype != np.float64:
        raise SignatureError(
            f"the unknown `{unknown.name}` and the residual `{outputs[0].name}` need one shape, of float64"
        )
    return unknown, outputs[0]


def wrap(signature: Signature, solve: Callable[..., Any], number: int) -> tuple[str, list[Declaration], Handler]:
    """The wrapper's source and its parameters, and the handler with this number, which runs the solver."""
    unknown, residual = _ends(signature)
    kept = [parameter for parameter in signature.parameters if parameter is not residual]
    # The solver is given arrays, so C must pass on every size.
    named = set().union(*map(_parameter.sizes_in, signature.parameters)) - {parameter.name for parameter in kept}
    count = " * ".join(["1", *(f"({axis})" for axis in unknown.shape)])
    (formula,) = _parameter.parse_shape(f"[{count}]", count)
    extras = [Declaration(Role.SIZE, name, (), "int64") for name in sorted(named)]
    extras.append(Declaration(Role.SIZE, str(formula), (), "int64", formula))
    declarations = [
        Declaration(
            Role.INOUT if given is unknown else given.role, given.name, given.shape, given.dtype.name, given.formula
        )
        for given in kept
    ]
    declarations += extras
    is_pointer = [given.is_pointer or given is unknown for given in kept] + [False] * len(extras)
    fields = [
        f"{c_type(given.dtype)} {'*' * star}p{at}" for at, (given, star) in enumerate(zip(declarations, is_pointer))
    ]
    own = {unknown: "(void *)u" if unknown.is_pointer else "*u", residual: "r"}
    passed = [own.get(given) or f"given->p{kept.index(given)}" for given in signature.parameters]
    types = ["void *" if given.is_pointer else c_type(given.dtype) for given in signature.parameters]
    addresses = [f"{'' if star else '&'}given->p{at}" for at, star in enumerate(is_pointer)]
    addresses[kept.index(unknown)] = "u"
    source = f"""
#include <adjoin.h>
void adjoin_wrapped({", ".join(types)});
typedef struct {{ {"; ".join(fields)}; }} Given;
static void residual(size_t n, const double *u, void *p, double *r) {{
  Given *given = p;
  adjoin_wrapped({", ".join(passed)});
}}
static void solve(size_t n, double *u, void *p) {{
  Given *given = p;
  adjoin_callbacks.call({number}, (void *[]){{{", ".join(addresses)}}});
}}
void adjoin_wrapper({", ".join(fields)}) {{
  Given given = {{{", ".join(f"p{at}" for at in range(len(fields)))}}};
  given.p{kept.index(unknown)} = 0;
  __adjoin_implicit(solve, residual, p{len(fields) - 1}, p{kept.index(unknown)}, &given);
}}
"""

    def handler(addresses: Any) -> None:
        def read(place: int, shape: Sequence[int]) -> Any:
            return view(addresses[place], declarations[place].dtype, shape, signature.order)

        sizes = {given.name: int(read(at, ())) for at, given in enumerate(declarations) if given.role == Role.SIZE}
        arrays = {given: read(at, given.shape_at(sizes)) for at, given in enumerate(kept) if given.role in GIVEN_ARRAYS}
        values = [
            as_size(given, sizes[given.name]) if given.role == Role.SIZE else arrays[given].copy()
            for given in signature.arguments
        ]
        assign([arrays[unknown]], solve(*values), "the solver")

    return source, declarations, handler
