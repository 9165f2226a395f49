// Classifies a picture of a digit through P/Invoke. With Mono:
//
//     ingot compile examples/digits/digits.onnx -o libdigits.so --name digits     (on Windows: -o digits.dll)
//     mcs examples/csharp/Classify.cs -out:Classify.exe
//     mono Classify.exe examples/digits/seven.pgm
using System;
using System.IO;
using System.Runtime.InteropServices;
using System.Text;

sealed class Digits : IDisposable
{
    [StructLayout(LayoutKind.Sequential)]
    struct Error
    {
        public int Code;
        [MarshalAs(UnmanagedType.ByValArray, SizeConst = 508)] public byte[] Message;
    }

    [DllImport("digits", CallingConvention = CallingConvention.Cdecl)]
    static extern int digits_create(IntPtr options, out IntPtr instance, out Error error);

    [DllImport("digits", CallingConvention = CallingConvention.Cdecl)]
    static extern int digits_infer(IntPtr instance, float[] image, [Out] float[] probabilities, out Error error);

    [DllImport("digits", CallingConvention = CallingConvention.Cdecl)]
    static extern void digits_destroy(IntPtr instance);

    IntPtr instance;

    public Digits()
    {
        Check(digits_create(IntPtr.Zero, out instance, out Error error), error);
    }

    public float[] Infer(float[] image)
    {
        if (image.Length != 64)
        {
            throw new ArgumentException("the picture must have 8x8 pixels");
        }
        var probabilities = new float[10];
        Check(digits_infer(instance, image, probabilities, out Error error), error);
        return probabilities;
    }

    public void Dispose()
    {
        digits_destroy(instance);
        instance = IntPtr.Zero;
    }

    static void Check(int code, Error error)
    {
        if (code != 0)
        {
            throw new ExternalException(Encoding.UTF8.GetString(error.Message).Split('\0')[0], code);
        }
    }
}

static class Classify
{
    static void Main(string[] arguments)
    {
        const int headerWords = 4;  // of a plain PGM file: P2 8 8 255
        string[] words = File.ReadAllText(arguments[0]).Split(new char[0], StringSplitOptions.RemoveEmptyEntries);
        var image = new float[words.Length - headerWords];
        for (int pixel = 0; pixel < image.Length; ++pixel)
        {
            image[pixel] = int.Parse(words[headerWords + pixel]) / 255f;
        }

        using (var model = new Digits())
        {
            float[] probabilities = model.Infer(image);
            int best = 0;
            for (int digit = 1; digit < probabilities.Length; ++digit)
            {
                best = probabilities[digit] > probabilities[best] ? digit : best;
            }
            Console.WriteLine(FormattableString.Invariant($"This is a {best}, with probability {probabilities[best]}"));
        }
    }
}
