from segtrain.ctc.simd_rows import *  # noqa
from segtrain.ctc.simd_rows import _ROW_VECTOR
from segtrain.ctc.scaled import exp  # noqa


@intrinsic
def repeated(_typing: Any, row_type: Any, _index_type: Any) -> Any:
    """repeated(row, index) has row[index] in every lane."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        number = builder.load(address_of(context, builder, row_type, *arguments))
        return as_vector(context, builder, number, row_type.dtype, _ROW_VECTOR)

    return _ROW_VECTOR(row_type, types.intp), emit
