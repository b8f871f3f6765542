"""Small networks that are written the way PaddleClas, PaddleSeg, PaddleOCR and PaddleDetection write theirs."""

from tests.frontends.paddle.programs import paddle

nn, F = paddle.nn, paddle.nn.functional


class ShiftedWindows(nn.Layer):
    """Swin's masked window attention, then a class token and a ViT layer."""

    def __init__(self):
        super().__init__()
        self.patches, self.norm, self.project = nn.Conv2D(3, 16, 4, 4), nn.LayerNorm(16), nn.Linear(16, 48)
        self.position_bias, self.token = self.create_parameter([49, 2]), self.create_parameter([1, 1, 16])
        self.register_buffer("positions", paddle.randint(0, 49, [16, 16]))
        self.encoder = nn.TransformerEncoderLayer(16, 2, 32, activation="gelu")

    def forward(self, x):
        x = self.patches(x)
        batch, height, width = (paddle.shape(x)[axis] for axis in (0, 2, 3))
        x = self.norm(x.flatten(2).transpose([0, 2, 1])).reshape([batch, height, width, 16])
        mask = paddle.zeros([1, height, width, 1])
        mask[:, :-4, -2:] = 1
        x = paddle.roll(x, (-2, -2), (1, 2)) + mask
        windows = x.reshape([-1, height // 4, 4, width // 4, 4, 16]).transpose([0, 1, 3, 2, 4, 5])
        heads = self.project(windows.reshape([-1, 16, 16])).reshape([-1, 16, 3, 2, 8]).transpose([2, 0, 3, 1, 4])
        bias = paddle.index_select(self.position_bias, self.positions.flatten()).reshape([16, 16, 2])
        scores = paddle.mm(heads[0] * 0.3, heads[1].transpose([0, 1, 3, 2])) + bias.transpose([2, 0, 1])
        y = (F.softmax(scores) @ heads[2]).transpose([0, 2, 1, 3]).reshape([batch, -1, 16])
        return self.encoder(paddle.concat([self.token.expand((batch, -1, -1)), y], 1))[:, 0]


class Pyramid(nn.Layer):
    """A segmenter that resizes to shapes it finds at run time, branches on one, and makes a detector's anchor grid."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2D(3, 8, 3, 2, "same"), nn.BatchNorm(8, act="relu"), nn.PReLU(8), nn.Dropout2D(0.1),
            nn.Conv2DTranspose(8, 8, 2, 2), nn.GroupNorm(2, 8), nn.Pad2D(1, "reflect"), nn.InstanceNorm2D(8),
            nn.Mish(), nn.MaxPool2D(3, 2, ceil_mode=True),
        )  # fmt: skip

    def forward(self, x):
        y = self.stem(x)
        pooled = [F.adaptive_avg_pool2d(y, 1), F.adaptive_avg_pool2d(y, 3), F.adaptive_max_pool2d(y, 2)]
        y = paddle.concat([F.interpolate(each, paddle.shape(y)[2:], mode="bilinear") for each in pooled] + [y], 1)
        y = y * 2 if paddle.shape(y)[2] > 4 else y + 1
        rows, columns = paddle.meshgrid(paddle.arange(paddle.shape(y)[2]), paddle.arange(paddle.shape(y)[3]))
        return F.softmax(F.upsample(y, scale_factor=2), 1), paddle.stack([columns, rows], -1).astype("float32") + 0.5


class Recurrent(nn.Layer):
    """A CRNN, with a decoder that loops a fixed number of times."""

    def __init__(self):
        super().__init__()
        self.columns, self.cell = nn.Conv2D(3, 8, [32, 4], [32, 4]), nn.GRUCell(12, 5)
        self.lstm = nn.LSTM(8, 6, 2, direction="bidirectional")

    def forward(self, x):
        y = self.lstm(self.columns(x).squeeze(2).transpose([0, 2, 1]))[0]
        hidden, step = paddle.zeros([paddle.shape(x)[0], 5]), paddle.zeros([], "int64")
        while step < 3:
            hidden = self.cell(y[:, step], hidden)[0]
            step = step + 1
        return y, hidden


NETWORKS = {"shifted windows": ShiftedWindows, "pyramid": Pyramid, "recurrent": Recurrent}
