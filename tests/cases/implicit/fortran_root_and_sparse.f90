! The Fortran forms of an implicit solve and of the sparse matrices.
include "adjoin.f90"

module model
  use adjoin
  use iso_c_binding
  implicit none
contains
  subroutine solve(n, u, k)
    integer(c_size_t), value :: n
    real(8) :: u(n), k(2)
    u = sqrt(k(1) * k(2))
  end subroutine

  subroutine residual(n, u, k, r)
    integer(c_size_t), value :: n
    real(8) :: u(n), k(2), r(n)
    r = u**2 - k(1) * k(2)
  end subroutine

  real(8) function mean(x)
    real(8), intent(in) :: x(:)
    real(8) :: u(1), k(2)
    u = 1
    k = x
    call adjoin_implicit(solve, residual, size(u, kind=c_size_t), u, k)
    mean = u(1)
  end function

  subroutine differences(x, y, scale)
    real(8) :: x(3), y(2), scale
    y = scale * (x(2:)**2 - x(:2))
  end subroutine

  real(8) function energy(x, scale)
    real(8) :: x(3), scale
    energy = scale * x(1) * x(3)
  end function
end module

program main
  use model
  type(adjoin_sparse) :: matrix
  real(8) :: g(2) = 0
  real(8), pointer :: values(:)
  call adjoin_gradient(mean, [1d0, 4d0], g)
  if (any(g /= [1d0, 0.25d0])) stop 1
  call adjoin_sparse_jacobian(differences, 3_c_size_t, [1d0, 2d0, 3d0], 2_c_size_t, 2d0, matrix)
  call c_f_pointer(matrix%value, values, [4])
  if (any(values /= [-2, 8, -2, 12])) stop 2
  call adjoin_sparse_hessian(energy, 3_c_size_t, [1d0, 2d0, 3d0], 2d0, matrix)
  call c_f_pointer(matrix%value, values, [2])
  if (any(values /= 2)) stop 3
  call adjoin_sparse_free(matrix)
end program
