# A small head with spot GPU workers on AWS. docs/cluster.md has the set-up, step by step.
# Edit the three lines marked EDIT, then run `ray up cluster.yaml` in this folder.
cluster_name: edgenoise
max_workers: 8
upscaling_speed: 8.0
idle_timeout_minutes: 5
auth_mode: token

provider:
  type: aws
  region: us-west-2  # EDIT
  cache_stopped_nodes: false  # a stopped node would still pay for its disk

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # it plans and records, and trains nothing
    node_config:
      InstanceType: m7i.xlarge
      IamInstanceProfile: {Name: edgenoise-head}  # EDIT if you named it otherwise
      <<: &every_node
        SecurityGroupIds: [sg-00000000000000000]  # EDIT; Ray's own group opens SSH to everyone
        ImageId: resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id
        MetadataOptions: {HttpTokens: required}
        BlockDeviceMappings:
          - DeviceName: /dev/sda1
            Ebs: {VolumeSize: 150, VolumeType: gp3, Encrypted: true}
  gpu:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 4, GPU: 1}
    node_config:
      InstanceType: g5.xlarge
      InstanceMarketOptions: {MarketType: spot}
      <<: *every_node

# Only the package travels, not the data, results or keys that may lie beside it.
file_mounts:
  ~/edgenoise/pyproject.toml: pyproject.toml
  ~/edgenoise/README.md: README.md
  ~/edgenoise/LICENSE: LICENSE
  ~/edgenoise/noise: noise
  ~/edgenoise/models: models
  ~/edgenoise/study: study
rsync_exclude: ["**/__pycache__"]

# The head chooses the versions, and lists them in a mounted folder, which is copied to each worker.
# (The autoscaler ignores cluster_synced_files.)
setup_commands:
  - >-  # Triton builds a launcher at its first use, with gcc and Python's headers
    dpkg -s python3-venv python3-dev gcc > /dev/null 2>&1 ||
    (sudo apt-get update &&
    sudo apt-get -o DPkg::Lock::Timeout=600 install -y python3-venv python3-dev gcc)
  - test -d ~/edgenoise-venv || python3 -m venv ~/edgenoise-venv
  - grep -q edgenoise-venv ~/.bashrc || echo 'source ~/edgenoise-venv/bin/activate' >> ~/.bashrc
  - rm -rf ~/edgenoise/build
head_setup_commands:
  - cd ~/edgenoise && pip install --quiet torch==2.13.0 '.[cluster]'  # the one that CI tests
  - pip freeze --exclude edgenoise > ~/edgenoise/study/.versions
worker_setup_commands:
  - cd ~/edgenoise && pip install --quiet --constraint ~/edgenoise/study/.versions '.[cluster]'

# The W&B key goes from Parameter Store into the environment of Ray's processes, and nowhere else.
head_start_ray_commands:
  - ray stop
  - >-
    export WANDB_API_KEY=$(aws ssm get-parameter --name /edgenoise/wandb-key --with-decryption
    --query Parameter.Value --output text 2> /dev/null);
    ulimit -n 65536;
    ray start --head --port=6379 --object-manager-port=8076 --dashboard-host=127.0.0.1
    --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536;
    ray start --address=$RAY_HEAD_IP:6379 --object-manager-port=8076 --disable-usage-stats
