! The standard's intrinsics that take or give reals, and those on integers and logicals that stand beside them.
include "adjoin.f90"

module model
  implicit none
contains
  pure real(8) function blend(a, b)
    real(8), intent(in) :: a, b
    blend = a * b + a
  end function

  real(8) function elemental_ones(x) result(y)
    real(8), intent(in) :: x(:)
    real(8) :: a, b, c
    complex(8) :: z
    a = x(1); b = x(2); c = x(3); z = cmplx(a, b, 8)
    y = abs(a) + acos(c) + acosh(a) + aint(a) + anint(b) + asin(c) + asinh(a) + atan(a) + atan2(a, b) + atanh(c)
    y = y + bessel_j0(a) + bessel_j1(a) + bessel_jn(3, a) + bessel_y0(a) + bessel_y1(a) + bessel_yn(2, a)
    y = y + ceiling(a) * b + cos(a) + cosh(b) + dim(a, b) + dprod(real(a, 4) * 0 + 1, 2.0) + erf(a) + erfc(b) + erfc_scaled(c)
    y = y + exp(b) + exponent(a) * c + floor(a) * c + fraction(a) + gamma(a) + hypot(a, b) + log(a) + log10(b) + log_gamma(c)
    y = y + max(a, b, c) + min(a, b) + merge(a, b, a > b) + mod(a, c) + modulo(-a, c) + nearest(a, 1d0) * b + nint(a) * c
    y = y + rrspacing(a) * 1d-15 + scale(a, 2) + set_exponent(b, 3) + sign(a, -b) + sin(a) + sinh(b) + spacing(a)
    y = y + sqrt(a) + tan(c) + tanh(b) + a**3 + a**b + a**size(x) + transfer(transfer(a, 1_8), a) * b
    y = y + acosd(c) + asind(c) + atand(a) + atan2d(a, b) + cosd(a) + sind(b) + tand(c)
    y = y + acospi(c) + asinpi(c) + atanpi(a) + atan2pi(a, b) + cospi(a) + sinpi(b) + tanpi(c) / 50
    y = y + abs(z) + aimag(conjg(z) * sqrt(z)) + real(exp(z) + log(z) + sin(z) + cos(z) + tan(z) + z**z + z**size(x))
    y = y + real(sinh(z) + cosh(z) + tanh(z) + asin(z) + acos(z) + atan(z) + asinh(z) + acosh(z) + atanh(z))
  end function

  real(8) function whole_arrays(x) result(y)
    real(8), intent(in) :: x(:)
    real(8), allocatable :: m(:, :)
    complex(8), allocatable :: z(:)
    integer, allocatable :: k(:, :)
    integer :: n
    n = size(x) / 2
    m = reshape(x, [n, n]); k = reshape([1, 2, 3, 5], [n, n]); z = cmplx(x, x**2, 8)
    y = sum(bessel_jn(0, n, x(1)) * bessel_yn(1, n + 1, x(2))) + sum(bessel_jn(0, n, x(1) - x(1)))
    y = y + sum(matmul(m, k)**2) + sum(matmul(k, m(:, 1))) + sum(matmul(transpose(k), m)) + abs(sum(matmul(z(1:n), k)))
    y = y + dot_product(x, [1, 2, 3, 4]) + dot_product([1.5, 2.0, 0.5, 1.0], x) + abs(dot_product(z, x))
    y = y + x(findloc(x, x(3), 1)) + sum(findloc(m, x(2))) * x(1) + sum(findloc(m, x(2), dim=2)) * x(2)
    y = y + sum(count(m > 1, 1) * m(:, 1)) + merge(x(1), x(2), any(all(m > 0.5d0, 2))) + merge(x(3), x(4), parity(x > 1))
    y = y + reduce(x, blend) + sum(reduce(m, blend, 2)) + reduce(x, blend, mask=x > 1, identity=0d0)
    y = y + sum(maxloc(k) + minloc(k) + maxloc(m) + minloc(m, 1)) * x(1) + (iall(k) + iany(k) + iparity(k)) * x(2)
    y = y + norm2(m) + sum(norm2(m, 1)) + maxval(m) + sum(minval(m, 2)) + product(x, x > 1) + abs(product(z) + sum(z))
    y = y + sum(eoshift(m, 1, x(1), 2) * cshift(m, [1, 0]) * spread(x(1:n), 1, n) * transpose(m))
    y = y + sum(unpack(pack(x, x > 1), x < 1, x)**2) + sum(transfer(m, x) * x) + sum(transfer(x, z, n) * z(1:n))
    y = y + inquiries(m(:, 1:n:2)) + inquiries(x)
    where (m > 1) m = m**2
    forall (n = 1:size(m, 1), m(n, n) > 0) m(n, n) = m(size(m, 1) + 1 - n, n) * m(n, n)
    y = y + sum(m)
  end function

  real(8) function inquiries(a)
    real(8), intent(in) :: a(..)
    inquiries = size(a) + size(a, 1) + sum(shape(a)) + sum(lbound(a)) + sum(ubound(a)) + rank(a) + lbound(a, 1)
    select rank (a)
    rank (1)
      inquiries = inquiries * a(2)
    rank (2)
      if (.not. is_contiguous(a)) inquiries = 0
      inquiries = inquiries * a(2, 1)
    end select
  end function

  real(8) function everything(x)
    real(8), intent(in) :: x(:)
    everything = elemental_ones(x) + whole_arrays(x)
  end function
end module

program main
  use adjoin
  use model
  implicit none
  real(8) :: x(4) = [1.3d0, 0.8d0, 0.45d0, 2.1d0], g(4) = 0
  call adjoin_gradient(everything, x, g)
  call verdict(everything, x, g)
contains
  include "check.inc"
end program
