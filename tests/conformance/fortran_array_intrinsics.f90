! Uses the whole-array intrinsics, which flang expands in line or leaves to its runtime, by level.
module model
  implicit none
  real(8), parameter :: point(*) = [0.3d0, 1.2d0, -0.7d0, 0.9d0, 0.4d0, -1.1d0]
contains
  real(8) function f(x)
    real(8), intent(in) :: x(:)
    real(8) :: a(size(x) / 2, 2), gram(size(x) / 2, size(x) / 2), v(size(x) / 2)
    a = reshape(x, shape(a))
    gram = matmul(a, transpose(a)) + spread(x(:size(v)), 1, size(v))
    v = sum(gram, dim=2)
    where (v > 0)
      v = sqrt(v)
    elsewhere
      v = v**2
    end where
    v = matmul(gram, cshift(v, 1))
    f = dot_product(v, a(:, 2)) + norm2(x) * maxval(gram) + product(x, mask=x > 0) + sum(pack(x, x < 0)**3)
  end function
end module

include "case.inc"
