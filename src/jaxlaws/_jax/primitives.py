"""What the engine knows of JAX's primitives, by name."""


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


COMPARING = _names("eq ge gt le lt ne")
STEPPING = _names("ceil floor round")
MOVING = _names(
    """broadcast_in_dim concatenate copy copy_p device_put dynamic_slice dynamic_update_slice gather name
    optimization_barrier pad pvary reshape reshard rev scatter sharding_constraint slice split squeeze stack
    stop_gradient tile transpose unstack"""
)
# These compare, choose and move entries, and round nothing.
EXACT = (COMPARING | STEPPING | MOVING) | _names(
    """abs and argmax argmin clamp complex conj convert_element_type cummax cummin eq_to imag iota is_finite le_to lt_to
    max min neg not or real reduce_and reduce_max reduce_min reduce_or reduce_window_max reduce_window_min select_n sign
    sort top_k"""
)
# These round once, so a result that fits the dtype is exact.
ARITHMETIC = _names("add add_any mul rem sub")
# The error of these is small beside the whole matrix, and not beside each entry.
DECOMPOSING = _names("cholesky eig eigh geqrf hessenberg lu qr schur svd tridiagonal")
ACCUMULATING = DECOMPOSING | _names(
    """conv_general_dilated cumlogsumexp cumprod cumsum dot_general dot_general_ext fft psum psum_invariant ragged_dot
    ragged_dot_general reduce_prod reduce_scatter reduce_sum reduce_window_sum scaled_dot scan scatter-add scatter-mul
    scatter-sub select_and_scatter_add symmetric_product triangular_solve while"""
)
# These combine entries with a function that they hold, in an order that is the compiler's choice.
FOLDING = _names("reduce reduce_window select_and_scatter")
EXPONENTIAL = _names("cosh erf erfc exp exp2 expm1 logistic sinh tanh")
# These mean something else in another dtype.
TIED_TO_DTYPE = _names("bitcast_convert_type ffi_call io_callback nextafter pure_callback reduce_precision")


def is_random(name: str) -> bool:
    return name.startswith(("random_", "threefry", "rng_"))
