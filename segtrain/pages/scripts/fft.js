// The power spectrum of a frame, by the radix-2 fast Fourier transform.

export class PowerSpectrum {
  /** `size` is a power of two. */
  constructor(size) {
    this.size = size;
    this.real = new Float32Array(size);
    this.imaginary = new Float32Array(size);
    this.powers = new Float32Array(size / 2);
    this.cosines = this.powers.map((_, index) => Math.cos((2 * Math.PI * index) / size));
    this.sines = this.powers.map((_, index) => -Math.sin((2 * Math.PI * index) / size));
    this.bitReversed = new Uint32Array(size);
    for (let index = 1; index < size; index++) {
      this.bitReversed[index] = (this.bitReversed[index >> 1] >> 1) | (index & 1 ? size >> 1 : 0);
    }
  }

  /** The frame is padded with zeros. The next call overwrites the result. */
  of(frame) {
    const { size, real, imaginary, powers, cosines, sines, bitReversed } = this;
    real.fill(0);
    imaginary.fill(0);
    for (let index = 0; index < frame.length; index++) real[bitReversed[index]] = frame[index];
    for (let half = 1; half < size; half *= 2) {
      const stride = size / (2 * half);
      for (let first = 0; first < size; first += 2 * half) {
        for (let offset = 0; offset < half; offset++) {
          const even = first + offset;
          const odd = even + half;
          const cosine = cosines[offset * stride];
          const sine = sines[offset * stride];
          const turnedReal = real[odd] * cosine - imaginary[odd] * sine;
          const turnedImaginary = real[odd] * sine + imaginary[odd] * cosine;
          real[odd] = real[even] - turnedReal;
          imaginary[odd] = imaginary[even] - turnedImaginary;
          real[even] += turnedReal;
          imaginary[even] += turnedImaginary;
        }
      }
    }
    for (let bin = 0; bin < powers.length; bin++) powers[bin] = real[bin] ** 2 + imaginary[bin] ** 2;
    return powers;
  }
}
