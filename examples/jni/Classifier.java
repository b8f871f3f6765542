package example;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Paths;

/** A model with one input and one float output. */
public final class Classifier implements AutoCloseable {
  static {
    System.loadLibrary("classifier");
  }

  private final ByteBuffer file; // The native model borrows these bytes, so they must stay reachable.
  private long model;

  /** Takes a direct buffer with an exported model, such as a mapped asset, and a folder for kernel binaries. */
  public Classifier(ByteBuffer file, String cacheFolder) {
    this.file = file;
    this.model = open(file, cacheFolder);
  }

  /** Takes a direct buffer with the input's elements, in native byte order. */
  public synchronized float[] predict(ByteBuffer input) {
    return predict(model, input);
  }

  @Override
  public synchronized void close() {
    close(model);
    model = 0;
  }

  private static native long open(ByteBuffer file, String cacheFolder);

  private static native float[] predict(long model, ByteBuffer input);

  private static native void close(long model);

  private static ByteBuffer map(String path) throws IOException {
    try (FileChannel channel = FileChannel.open(Paths.get(path))) {
      return channel.map(FileChannel.MapMode.READ_ONLY, 0, channel.size());
    }
  }

  /** Prints the scores: Classifier APP.ekm INPUT.bin CACHE_FOLDER. */
  public static void main(String[] arguments) throws IOException {
    try (Classifier classifier = new Classifier(map(arguments[0]), arguments[2])) {
      for (float score : classifier.predict(map(arguments[1]))) {
        System.out.println(score);
      }
    }
  }
}
