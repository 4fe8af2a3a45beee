! Entry points and markers of the adjoin plugin, for flang.
!
!   call adjoin_gradient(f, x, dx)
!   call adjoin_autodiff(g, adjoin_const, n, adjoin_dup, x, dx)
!
! No library defines the entry points. The plugin replaces every call while the program is compiled, so an
! undefined reference to one of them means that the plugin was not loaded.

! The plugin knows an entry point by the `__adjoin_` in its symbol, and a Fortran name must start with a letter.
module adjoin_symbols
  use, intrinsic :: iso_fortran_env, only: real32, real64
  use, intrinsic :: iso_c_binding, only: c_null_ptr, c_ptr, c_size_t
  implicit none
  private :: real32, real64, c_null_ptr, c_ptr, c_size_t

  ! Compressed rows, counted from zero: pass each pointer to c_f_pointer. A later call reuses the pattern.
  type, bind(c) :: adjoin_sparse
    type(c_ptr) :: row_start = c_null_ptr, column = c_null_ptr
    integer(c_size_t) :: colours = 0
    type(c_ptr) :: value = c_null_ptr, state = c_null_ptr
  end type

  ! `p` is a variable or an array of any type, which is passed on. The procedures take no assumed shapes.
  interface
    ! Calls solve(n, u, p). Gives u the derivatives that residual(n, u, p, r) = 0 implies. Both take n by value.
    subroutine f__adjoin_implicit(solve, residual, n, u, p)
      import :: real64, c_size_t
      external :: solve, residual
      integer(c_size_t), value :: n
      real(real64), intent(inout) :: u(*)
      type(*) :: p
      !dir$ ignore_tkr p
    end subroutine

    ! Of the subroutine f(x, y, p).
    subroutine f__adjoin_sparse_jacobian(f, n, x, m, p, jacobian)
      import :: real64, c_size_t, adjoin_sparse
      external :: f
      integer(c_size_t), value :: n, m
      real(real64), intent(in) :: x(*)
      type(*) :: p
      !dir$ ignore_tkr p
      type(adjoin_sparse), intent(inout) :: jacobian
    end subroutine

    ! Of the function f(x, p).
    subroutine f__adjoin_sparse_hessian(f, n, x, p, hessian)
      import :: real64, c_size_t, adjoin_sparse
      real(real64), external :: f
      integer(c_size_t), value :: n
      real(real64), intent(in) :: x(*)
      type(*) :: p
      !dir$ ignore_tkr p
      type(adjoin_sparse), intent(inout) :: hessian
    end subroutine

    subroutine adjoin_sparse_free(matrix) bind(c)
      import :: adjoin_sparse
      type(adjoin_sparse), intent(inout) :: matrix
    end subroutine
  end interface

  ! Only an implicit interface takes any list of arguments.
  external :: f__adjoin_autodiff, f__adjoin_fwddiff
  real(real64), external :: f__adjoin_autodiff_result, f__adjoin_fwddiff_result

  ! Both arrays are contiguous, since a shadow must have the strides of its argument.
  interface adjoin_gradient
    subroutine f__adjoin_autodiff_real32(f, x, dx)
      import :: real32
      interface
        real(real32) function f(x)
          import :: real32
          real(real32), intent(in) :: x(:)
        end function
      end interface
      real(real32), contiguous, intent(in) :: x(:)
      real(real32), contiguous, intent(inout) :: dx(:)
    end subroutine

    subroutine f__adjoin_autodiff_real64(f, x, dx)
      import :: real64
      interface
        real(real64) function f(x)
          import :: real64
          real(real64), intent(in) :: x(:)
        end function
      end interface
      real(real64), contiguous, intent(in) :: x(:)
      real(real64), contiguous, intent(inout) :: dx(:)
    end subroutine
  end interface

  ! Whether finite differences confirm the gradient of f at x. Each entry that they do not is described on standard error.
  interface adjoin_check
    logical function f__adjoin_check_real32(f, x)
      import :: real32
      interface
        real(real32) function f(x)
          import :: real32
          real(real32), intent(in) :: x(:)
        end function
      end interface
      real(real32), contiguous, intent(in) :: x(:)
    end function

    logical function f__adjoin_check_real64(f, x)
      import :: real64
      interface
        real(real64) function f(x)
          import :: real64
          real(real64), intent(in) :: x(:)
        end function
      end interface
      real(real64), contiguous, intent(in) :: x(:)
    end function
  end interface
end module

module adjoin
  use adjoin_symbols, only: adjoin_gradient, adjoin_check, adjoin_sparse, adjoin_sparse_free, &
    adjoin_implicit => f__adjoin_implicit, adjoin_sparse_jacobian => f__adjoin_sparse_jacobian, &
    adjoin_sparse_hessian => f__adjoin_sparse_hessian, &
    adjoin_autodiff => f__adjoin_autodiff, adjoin_autodiff_result => f__adjoin_autodiff_result, &
    adjoin_fwddiff => f__adjoin_fwddiff, adjoin_fwddiff_result => f__adjoin_fwddiff_result
  use, intrinsic :: iso_c_binding, only: c_int, c_size_t
  implicit none
  private :: c_int, c_size_t

  ! Markers that go before an argument.
  integer(c_int), bind(c) :: adjoin_const     ! x: inactive.
  integer(c_int), bind(c) :: adjoin_dup       ! x, dx: with a shadow. The default, for integers too.
  integer(c_int), bind(c) :: adjoin_dupnoneed ! x, dx: the same, where the final contents of x do not matter.

  ! Markers that stand alone.
  integer(c_int), bind(c) :: adjoin_primal_return    ! Return the function's own result.
  integer(c_int), bind(c) :: adjoin_const_return     ! Do not seed the result.
  integer(c_int), bind(c) :: adjoin_store_everything ! Turn the tape optimisations off, to compare with them.

  interface
    ! The most bytes that the tape held during the last gradient that finished.
    integer(c_size_t) function adjoin_tape_peak() bind(c, name="__adjoin_tape_peak")
      import :: c_size_t
    end function

    ! Frees the tape memory that is kept between calls.
    subroutine adjoin_release_tapes() bind(c, name="__adjoin_release_tapes")
    end subroutine
  end interface
end module
