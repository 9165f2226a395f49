// Classifies a picture of a digit through the foreign function API of Java 22 and later.
//
//     ingot compile examples/digits/digits.onnx -o digits.so
//     java --enable-native-access=ALL-UNNAMED examples/java/Classify.java digits.so examples/digits/seven.pgm
import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;
import java.nio.file.Files;
import java.nio.file.Path;

public class Classify {
    static final int ERROR_BYTES = 512; // an ingot_error: the code, and then the message
    static final int HEADER_WORDS = 4; // of a plain PGM file: P2 8 8 255

    public static void main(String[] arguments) throws Throwable {
        String[] words = Files.readString(Path.of(arguments[1])).trim().split("\\s+");
        float[] image = new float[8 * 8];
        for (int pixel = 0; pixel < image.length; ++pixel) {
            image[pixel] = Integer.parseInt(words[HEADER_WORDS + pixel]) / 255f;
        }
        float[] probabilities = infer(Path.of(arguments[0]), image);
        int best = 0;
        for (int digit = 1; digit < probabilities.length; ++digit) {
            best = probabilities[digit] > probabilities[best] ? digit : best;
        }
        System.out.println("This is a " + best + ", with probability " + probabilities[best]);
    }

    static float[] infer(Path path, float[] image) throws Throwable {
        try (Arena arena = Arena.ofConfined()) {
            SymbolLookup library = SymbolLookup.libraryLookup(path, arena);
            MethodHandle create = find(library, "digits_create", FunctionDescriptor.of(JAVA_INT, ADDRESS, ADDRESS, ADDRESS));
            MethodHandle infer =
                find(library, "digits_infer", FunctionDescriptor.of(JAVA_INT, ADDRESS, ADDRESS, ADDRESS, ADDRESS));
            MethodHandle destroy = find(library, "digits_destroy", FunctionDescriptor.ofVoid(ADDRESS));

            MemorySegment error = arena.allocate(ERROR_BYTES, JAVA_INT.byteAlignment());
            MemorySegment created = arena.allocate(ADDRESS);
            check((int) create.invokeExact(MemorySegment.NULL, created, error), error);
            MemorySegment instance = created.get(ADDRESS, 0);
            try {
                MemorySegment probabilities = arena.allocate(JAVA_FLOAT, 10);
                check((int) infer.invokeExact(instance, arena.allocateFrom(JAVA_FLOAT, image), probabilities, error), error);
                return probabilities.toArray(JAVA_FLOAT);
            } finally {
                destroy.invokeExact(instance);
            }
        }
    }

    static MethodHandle find(SymbolLookup library, String name, FunctionDescriptor type) {
        return Linker.nativeLinker().downcallHandle(library.find(name).orElseThrow(), type);
    }

    static void check(int code, MemorySegment error) {
        if (code != 0) {
            throw new IllegalStateException(error.getString(JAVA_INT.byteSize()));
        }
    }
}
