process:
  - qemu-system-x86_64
  - qemu-system-i386
  - qemu-system-aarch64
  - qemu-system-arm
  - qemu-system-ppc64
  - qemu-system-ppc64le
  - qemu-system-riscv64
  - qemu-system-s390x
  - qemu-kvm
role: store
# Every signal cuts the guest's power. With a monitor socket, pressing the power button takes this stage's place.
drain: none
terminate: none
