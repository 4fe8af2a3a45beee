! Prints the results of array intrinsics for the real kind KIND, on sections with odd strides and bounds.
program arrays
  implicit none
  integer, parameter :: k = KIND
  real(k) :: x(-2:11), a(6, 4), b(4, 5), cube(3, 4, 2)
  integer :: i
  x = [(sin(1.7_k * i), i = 1, 14)]
  a = reshape([(cos(0.9_k * i), i = 1, 24)], shape(a))
  b = reshape([(sin(0.4_k * i), i = 1, 20)], shape(b))
  cube = reshape(a, shape(cube))
  call reduce(x(11:-2:-2), cube(:, 4:1:-1, :), x(1:0), int(9 * cube), cmplx(cube, cube**2, k))
  call multiply(a(1:6:2, :), b(:, 5:1:-2), x(0:9:3), cmplx(a(1:4, :), b(:, 1:4), k), cmplx(x(1:4), x(5:8), k))
  call rearrange(x(11:-2:-2), a(1:6:2, :), cube, 2)
  call elemental_intrinsics(x(1) * 9, x(2), -3)
contains
  subroutine reduce(v, c, empty, whole, z)
    real(k), intent(in) :: v(:), c(:, :, :), empty(:)
    integer, intent(in) :: whole(:, :, :)
    complex(k), intent(in) :: z(:, :, :)
    integer :: d
    print *, sum(v), product(v), maxval(v), minval(v), norm2(v), sum(c), norm2(c)
    print *, sum(v, v > 0), product(c, c > 0.5), maxval(v, v < 0), minval(c, c > 0), sum(v, size(v) < 0)
    print *, sum(empty), product(empty), maxval(empty), minval(empty), norm2(empty), maxloc(empty)
    print *, maxloc(c), minloc(c), maxloc(v, 1), minloc(v, 1, v > 0), maxloc(anint(c), back=.true.)
    print *, count(c > 0), any(v > 0.9), any(v > 2), all(v > -2), all(v > 0), sum(z), product(z)
    print *, sum(whole), product(whole(:, 1, 1)), maxval(whole), minval(whole), norm2(v * huge(v) / 8)
    do d = 1, 3
      print *, sum(c, d), product(c, d), maxval(c, d), minval(c, d), norm2(c, d), shape(sum(c, d))
      print *, sum(c, d, c > 0), maxloc(c, d), minloc(c, d, c > 0), sum(whole, d), maxval(whole, d), sum(z, d)
    end do
  end subroutine

  subroutine multiply(p, q, v, z, w)
    real(k), intent(in) :: p(:, :), q(:, :), v(:)
    complex(k), intent(in) :: z(:, :), w(:)
    print *, dot_product(v, q(:, 2)), dot_product(w, z(2, :))
    print *, matmul(p, q), matmul(p, v), matmul(v, q), matmul(transpose(q), q), matmul(transpose(q), v)
    print *, shape(matmul(p(1:2, :), q)), matmul(z, w), matmul(real(p, 4), real(q, 8))
  end subroutine

  subroutine rearrange(v, m, c, n)
    real(k), intent(in) :: v(:), m(:, :), c(:, :, :)
    integer, intent(in) :: n
    integer :: d, j
    print *, transpose(m), reshape(m, [n, 6]), reshape(v, [n, 3, n], pad=m(1, :), order=[3, 1, 2])
    print *, cshift(v, n), cshift(v, -9 * n), eoshift(v, n), eoshift(v, -n, m(1, 1)), spread(v(1), 1, n)
    print *, cshift(m, [1, -1, n], 2), eoshift(m, [1, -1, n], v(1:3), 2)
    do d = 1, 3
      print *, spread(m, d, n), shape(spread(m, d, n)), cshift(c, n, d), eoshift(c, -1, dim=d)
    end do
    print *, pack(m, m > 0), pack(v, v > 0, m(1, 1) * [(j, j = 1, 9)]), unpack(v, m > 0.3, m), unpack(v, v > 0, 2.0_k)
    print *, [v, m(1, 1), m, (v(1:j), j = 1, n + 3)]
  end subroutine

  subroutine elemental_intrinsics(s, t, n)
    real(k), intent(in) :: s, t
    integer, intent(in) :: n
    print *, mod(s, t), mod(-s, t), modulo(s, t), modulo(-s, t), modulo(s, -t), modulo(2 * t, t)
    print *, fraction(s), exponent(s), scale(s, n), set_exponent(s, n), fraction(0 * s)
    print *, cmplx(s, t, k)**n, cmplx(s, t, k)**(2 - n), cmplx(s, t, k)**int(n, 8)
  end subroutine
end program
