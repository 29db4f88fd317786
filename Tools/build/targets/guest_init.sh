#!/busybox sh
# shellcheck shell=dash
# The guest's first process: put Debian's root together, run the job, stop.

/busybox mkdir -p /bin /root-ro /root-rw /new
/busybox --install -s /bin
trap 'poweroff -f' EXIT
set -eu

for module in /modules/*; do
    insmod "$module"
done

# share TAG FOLDER CACHE_MODE
share() {
    mkdir -p "$2"
    mount -t 9p -o "trans=virtio,version=9p2000.L,msize=512000,cache=$3" \
        "$1" "$2"
}

# expose TAG PATH NAME: a shared folder, or the file NAME in it, at PATH
expose() {
    share "$1" "/shares/$1" loose
    if [ -n "$3" ]; then
        mkdir -p "/new$(dirname "$2")"
        touch "/new$2"
    else
        mkdir -p "/new$2"
    fi
    mount --bind "/shares/$1/$3" "/new$2"
}

share root /root-ro loose
share job /job none
mount -t tmpfs tmpfs /root-rw
mkdir /root-rw/upper /root-rw/work
mount -t overlay overlay /new \
    -o lowerdir=/root-ro,upperdir=/root-rw/upper,workdir=/root-rw/work

mkdir -p /new/proc /new/sys /new/dev /new/tmp /new/root /new/busybox
mount -t proc proc /new/proc
mount -t sysfs sysfs /new/sys
mount -t devtmpfs devtmpfs /new/dev
mkdir /new/dev/pts /new/dev/shm
mount -t devpts devpts /new/dev/pts
mount -t tmpfs tmpfs /new/dev/shm
mount -t tmpfs tmpfs /new/tmp
ln -s /proc/self/fd /new/dev/fd
chroot /new /bin/busybox --install -s /busybox
ln -sf busybox /new/bin/sh
ln -sf /busybox/env /new/usr/bin/env
ln -s /opt/new-perf/usr/bin/perf /new/usr/bin/perf-6.12
echo 'root:x:0:0::/root:/bin/sh' >/new/etc/passwd
echo '127.0.0.1 localhost' >/new/etc/hosts
ip link set lo up

# shellcheck source=/dev/null
. /job/mounts
status=0
chroot /new /bin/sh -c "$(cat /job/command)" \
    </new/dev/null >>/job/stdout 2>>/job/stderr || status=$?
sync
echo "$status" >/job/status
