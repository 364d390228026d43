"""The numba side of a compiled object: a pointer to its struct, with fields and methods."""

import ctypes
import functools
from typing import Any, ClassVar

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, imputils, types, typing
from numba.extending import NativeValue, lower_builtin, models, register_model, type_callable, unbox
from numba.np import arrayobj

from streamregret.compiled import cache, fields

WORD = ir.IntType(64)
LARGEST_INCLUDED = 7000
"""Bytes of bitcode. A larger kernel is called, not inlined, so compiling is 1.4 times as fast."""
SCALAR_TYPES = {float: types.float64, int: types.int64, bool: types.boolean}


class ObjectType(types.Type):  # type: ignore[misc]
    """A class together with the types of the objects it holds.

    It carries only its name, so that a cached kernel loads without importing anything.
    """

    known: ClassVar[dict[str, tuple[Any, dict[str, "ObjectType"]]]] = {}

    @property
    def owner(self) -> Any:
        return self.known[self.name][0]

    def field_type(self, field: fields.Field) -> Any:
        match field:
            case fields.ScalarField():
                return SCALAR_TYPES[field.kind]
            case fields.ArrayField(elements=(dtype, ndim)):
                return types.Array(numba.from_dtype(np.dtype(dtype)), ndim, "C")
            case fields.TupleField():
                return types.Array(_declared_type(field.declared), 1, "C", readonly=True)
        return self.known[self.name][1][field.name]


@functools.cache
def object_type(cls: Any, *held: str) -> ObjectType:
    """`held` names the types of the objects in its object fields, in order.

    The name stands for all that kernels can see of the class, so a change makes a new type.
    """
    tuples = [f.declared for f in cls._fields.values() if isinstance(f, fields.TupleField)]
    parts = [(name, f.code, getattr(f, "elements", None)) for name, f in cls._fields.items()]
    parts += [(name, k.scalar_types, cache.fingerprint(k)) for name, k in cls._kernels.items()]
    members = cls._fields.keys() | cls._kernels.keys()
    definer = next((base for base in cls.__mro__ if members & vars(base).keys()), cls)
    name = f"{definer.__name__}_{cache.digest([parts, held, [*map(_declared_type, tuples)]])}"
    ObjectType.known[name] = cls, dict(zip(cls._object_fields, map(ObjectType, held), strict=True))
    return ObjectType(name)


def _declared_type(cls: Any) -> ObjectType:
    declared = [cls._fields[name].declared for name in cls._object_fields]
    return object_type(cls, *(_declared_type(each).name for each in declared))


def compiled(dispatcher: Any, *arguments: Any) -> Any:
    if arguments not in dispatcher.overloads:
        dispatcher.compile(arguments)
    return dispatcher.overloads[arguments]


class MethodType(types.Callable):  # type: ignore[misc]
    """A kernel bound to an object. Calling it calls the kernel directly, with no wrapper."""

    def __init__(self, this: ObjectType, name: str) -> None:
        super().__init__(f"{this}.{name}")
        self.this = this
        self.kernel = this.owner._kernels[name]

    def get_call_type(self, context: Any, args: Any, kws: Any) -> Any:
        declared = self.kernel.scalar_types
        if kws or len(args) != len(declared):
            raise numba.TypingError(f"{self} takes {len(declared)} arguments, by position")
        # Annotated scalars are cast, so that an int passed for a float compiles nothing new.
        args = [kind or types.unliteral(arg) for kind, arg in zip(declared, args, strict=True)]
        returned = compiled(self.kernel.from_kernels, self.this, *args).signature.return_type
        return typing.signature(returned, *args, recvr=self.this)

    def get_impl_key(self, signature: Any) -> Any:
        callee = compiled(self.kernel.from_kernels, *signature.args)
        if len(callee.library._get_module_for_linking().as_bitcode()) < LARGEST_INCLUDED:
            return callee.entry_point
        # Included in its caller, it would be optimised again at every level above.
        context, key = callee.target_context, callee.fndesc.mangled_name
        if key not in context._defns:
            context.insert_user_function(key, callee.fndesc, libs=())
        return key

    def get_call_signatures(self) -> tuple[list[Any], bool]:
        return [], True


register_model(ObjectType)(models.OpaqueModel)
register_model(MethodType)(models.OpaqueModel)


@unbox(ObjectType)  # type: ignore[untyped-decorator]
def _unbox(_: ObjectType, value: Any, c: Any) -> Any:
    """Take an address, which is quickest, or an object that has one."""
    address = cgutils.alloca_once_value(c.builder, value)
    integer = c.builder.bitcast(c.pyapi.get_c_object("PyLong_Type"), c.pyapi.pyobj)
    with c.builder.if_then(c.builder.icmp_unsigned("!=", c.pyapi.get_type(value), integer)):
        attribute = c.pyapi.object_getattr_string(value, "_address")
        c.builder.store(attribute, address)
        c.pyapi.decref(attribute)  # The object still holds it.
    return NativeValue(c.pyapi.long_as_voidptr(c.builder.load(address)))


@typing.templates.infer_getattr
class _Attributes(typing.templates.AttributeTemplate):  # type: ignore[misc]
    key = ObjectType

    def generic_resolve(self, this: ObjectType, name: str) -> Any:
        if name in this.owner._fields:
            return this.field_type(this.owner._fields[name])
        return MethodType(this, name) if name in this.owner._kernels else None


def _locate(builder: Any, this: ObjectType, struct: Any, name: str, kind: Any) -> Any:
    offset = this.owner._offsets[name]
    return builder.bitcast(builder.gep(struct, [WORD(offset)], inbounds=True), kind.as_pointer())


def _load_fixed(builder: Any, pointer: Any) -> Any:
    """Load what no kernel changes. Unless LLVM is told so, loops over fields do not vectorise."""
    value = builder.load(pointer)
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


@imputils.lower_getattr_generic(ObjectType)  # type: ignore[untyped-decorator]
def _get(context: Any, builder: Any, this: ObjectType, struct: Any, name: str) -> Any:
    if name not in this.owner._fields:
        return struct
    kind = this.field_type(this.owner._fields[name])
    if isinstance(kind, types.Array):
        return _get_array(context, builder, kind, _locate(builder, this, struct, name, WORD))
    pointer = _locate(builder, this, struct, name, context.get_data_type(kind))
    if isinstance(kind, ObjectType):
        return _load_fixed(builder, pointer)
    return context.unpack_value(builder, kind, pointer)


def _get_array(context: Any, builder: Any, kind: Any, words: Any) -> Any:
    element = context.get_data_type(kind.dtype)
    data = _load_fixed(builder, builder.bitcast(words, element.as_pointer().as_pointer()))
    shape = [_load_fixed(builder, cgutils.gep(builder, words, 1 + i)) for i in range(kind.ndim)]
    return _array(context, builder, kind, data, shape)


def _array(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    strides = [WORD(fields.WORD)]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    array = context.make_array(kind)(context, builder)
    arrayobj.populate_array(array, data, shape, strides, itemsize=strides[-1], meminfo=None)
    return array._getvalue()


@imputils.lower_setattr_generic(ObjectType)  # type: ignore[untyped-decorator]
def _set(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    (this, given), (struct, value) = signature.args, args
    field = this.owner._fields[name]
    if not isinstance(field, fields.ScalarField):
        raise numba.TypingError(f"a kernel cannot replace {name}; write to its elements")
    kind = this.field_type(field)
    pointer = _locate(builder, this, struct, name, context.get_data_type(kind))
    context.pack_value(builder, kind, context.cast(builder, value, given, kind), pointer)


def words_at(address: int, count: int) -> fields.IntVector:
    """The memory at an address, as a vector."""
    return np.asarray((ctypes.c_int64 * count).from_address(int(address)), np.int64)


def call_python(function: int) -> None:
    """Call the Python function that has this `id`, with no arguments. What it raises passes up."""
    ctypes.cast(function, ctypes.py_object).value()


type_callable(words_at)(lambda _: lambda address, count: types.int64[::1])
type_callable(call_python)(lambda _: lambda function: types.none)


@lower_builtin(words_at, types.Integer, types.Integer)  # type: ignore[untyped-decorator]
def _words_at(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = builder.inttoptr(args[0], WORD.as_pointer())
    return _array(context, builder, signature.return_type, data, [args[1]])


@lower_builtin(call_python, types.int64)  # type: ignore[untyped-decorator]
def _call_python(context: Any, builder: Any, _: Any, args: Any) -> Any:
    api = context.get_python_api(builder)
    result = api.call_function_objargs(builder.inttoptr(args[0], api.pyobj), [])
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, result)):
        context.call_conv.return_exc(builder)
    api.decref(result)
    return context.get_dummy_value()
