"""A bridge that does what the spec asks and no more. A copy with another FAULT breaks one rule. Model-labelled."""

import inspect
import itertools
from typing import Any

import jax
import jax.numpy as jnp
import quax
from jaxtyping import ArrayLike

from jaxlaws.hijax import HiPrim, HiType, MappingSpec, ShapedArray, instantiate_zeros, register_hitype  # noqa: F401

FAULT = None
HIJAX_FLOOR = "0.10.0" if FAULT == "reexports" else "0.10.2"


class HiValue(quax.ArrayValue):
    leaf: Any

    def __init__(self, leaf):
        is_doubled = FAULT == "wraps_once" and isinstance(leaf, jax.core.Tracer)
        self.leaf = [leaf] * 2 if FAULT == "one_leaf" else (leaf,) if is_doubled else leaf

    def aval(self):
        kind = jax.typeof(self.leaf)
        return kind if FAULT == "plain_aval" else ShapedArray(kind.shape, kind.dtype)

    def materialise(self):
        if FAULT == "refuses_to_materialise":
            return jnp.zeros(self.shape)
        raise TypeError("no rule")


def register_rules(cls, rules):
    for primitive, function in rules.items():
        if primitive.multiple_results and FAULT != "refuses_several_results":
            raise NotImplementedError
        parameters = inspect.signature(function).parameters.values()
        count = 2 if FAULT == "counts_operands" else sum(p.kind < p.VAR_POSITIONAL for p in parameters)
        keywords = [p.name for p in parameters if p.kind is p.KEYWORD_ONLY]
        for mix in itertools.product([cls, ArrayLike], repeat=count):
            if mix[0] is cls if FAULT == "every_mix" else cls in mix:
                quax.register(primitive)(rule_for(cls, function, keywords, mix))


def rule_for(cls, function, keywords, mix):
    def rule(*operands, **given):
        given = given if FAULT == "forwards_parameters" and keywords else {name: given[name] for name in keywords}
        result = function(*(x.leaf if isinstance(x, cls) else x for x in operands), **given)
        if FAULT == "wraps_hi_results":
            return result.array
        return cls(result) if isinstance(jax.typeof(result), HiType) or FAULT == "leaves_plain_results" else result

    kind = inspect.Parameter.POSITIONAL_ONLY
    rule.__signature__ = inspect.Signature([inspect.Parameter(f"x{i}", kind, annotation=x) for i, x in enumerate(mix)])
    return rule


if FAULT == "spares_other_types":

    @quax.register(jax.lax.cond_p, precedence=1)
    def first_branch(index: ArrayLike, *operands: quax.ArrayValue | ArrayLike, branches, **params):
        return quax.quaxify(jax.extend.core.jaxpr_as_fun(branches[0]))(*operands)
