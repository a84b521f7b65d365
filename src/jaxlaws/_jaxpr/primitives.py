"""What the engine knows of JAX's primitives, by name."""


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


COMPARING = _names("eq eq_to ge gt le le_to lt lt_to ne")
STEPPING = _names("ceil floor round")
MOVING = _names(
    """broadcast_in_dim concatenate copy device_put dynamic_slice dynamic_update_slice dynamic_update_slice_async_done
    dynamic_update_slice_async_start gather layout_constraint name optimization_barrier pad pvary relayout reshape
    reshard rev scatter sharding_cast sharding_constraint slice split squeeze stack stage stop_gradient tile transpose
    unstack with_memory_space_constraint xla_metadata_value"""
)
# These choose among the entries of an array by their order.
ORDERING = _names(
    """approx_top_k argmax argmin cummax cummin reduce_max reduce_min reduce_window_max reduce_window_min scatter-max
    scatter-min select_and_gather_add sort top_k"""
)
# These compare, choose, move and store entries, or work on bits, and round nothing.
EXACT = (COMPARING | STEPPING | MOVING | ORDERING) | _names(
    """abs and clamp clz complex conj convert_element_type empty empty2 empty_ref free_ref freeze from_edtype get imag
    iota is_finite lu_pivots_to_permutation max min mulhi mutable_array neg new_ref not or population_count real
    reduce_and reduce_or reduce_xor select_n shift_left shift_right_arithmetic shift_right_logical sign swap to_edtype
    xor zeros_like"""
)
# These round once, so a result that fits the dtype is exact.
ARITHMETIC = _names("add add_any mul rem sub")
# The error of these is small beside the whole matrix, and not beside each entry.
DECOMPOSING = _names("cholesky cholesky_update eig eigh eigh_jacobi geqp3 geqrf hessenberg lu qr schur svd tridiagonal")
ACCUMULATING = DECOMPOSING | _names(
    """conv_general_dilated cumlogsumexp cumprod cumsum custom_linear_solve dot_general dot_general_ext fft
    householder_product ormqr psum psum2 psum_invariant ragged_dot ragged_dot_general reduce_prod reduce_scatter
    reduce_sum reduce_window_sum scaled_dot scan scatter-add scatter-mul scatter-sub select_and_scatter_add
    symmetric_product symmetric_update triangular_solve tridiagonal_solve while"""
)
# These combine entries with a function that they hold, in an order that is the compiler's choice.
FOLDING = _names("reduce reduce_window select_and_scatter")
EXPONENTIAL = _names("cosh cumlogsumexp erf erfc exp exp2 exp2m1 expm1 igamma igammac logistic sinh tanh")
# These mean something else in another dtype.
TIED_TO_DTYPE = _names("bitcast_convert_type ffi_call io_callback nextafter pure_callback reduce_precision")


def is_random(name: str) -> bool:
    return name.startswith(("random_", "threefry", "rng_"))
