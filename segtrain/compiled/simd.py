from segtrain.ctc.simd import *  # noqa


@intrinsic
def narrowed(_typing: Any, vector_type: Any, like_type: Any) -> Any:
    """narrowed(vector, like) has whole numbers that fit the integers of the array `like` as those."""
    result_type = Vector(like_type.dtype, vector_type.lanes)

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.trunc(arguments[0], context.get_value_type(result_type))

    return result_type(vector_type, like_type), emit
